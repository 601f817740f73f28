/* The formats that a profile, or the difference of two, can be written in. */
#pragma once

#include "report/report.h"

struct format {
    const char *name;
    const char *endings[9]; /* of the file names that choose it */
    profile_writer *write;
    diff_writer *write_diff; /* may be NULL */
    bool is_compressed;      /* whatever the file's name */
    bool is_bare;            /* it has no place for a warning */
    bool has_one_process;
};

#define FORMAT_NAMES "text, json, html, pprof, folded, massif, sarif, junit or suppressions"

/* NULL if there is none of that name. */
const struct format *format_named(const char *name);
/* Text if the name has no ending, and NULL if it has one that names no format. */
const struct format *format_for_path(const char *path);
