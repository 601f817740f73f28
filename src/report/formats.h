/* The formats that a profile, or the difference of two, can be written in. */
#pragma once

#include "report/report.h"

struct format {
    const char *name;
    const char *endings[4]; /* of the file names that choose it */
    profile_writer *write;
    diff_writer *write_diff; /* may be NULL */
    bool is_compressed;      /* whatever the file's name */
    bool is_bare;            /* it has no place for a warning */
    bool has_one_process;
};

/* NULL if there is none of that name. */
const struct format *format_named(const char *name);
/* Text, unless the ending says otherwise. */
const struct format *format_for_path(const char *path);
