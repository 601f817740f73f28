/* The last lines of a text report that has bare offsets: what would name them, and how. */
#pragma once

#include "names/names.h"
#include "report/report.h"

struct name_advice {
    const char *dump_path; /* NULL if there is no file to report on */
    const struct name_sources *sources;
    bool repeats_sources; /* the dump lacks the names that they have given */
};

/* A copy of the options with which a report gives the advice. It points to `advice`. */
struct text_options name_advice_enable(const struct name_advice *advice,
                                       const struct text_options *options);
