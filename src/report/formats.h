/* The formats that a profile, or the difference of two, can be written in. */
#pragma once

#include "analysis/diff.h"
#include "report/text_report.h"

struct named_diff {
    const struct diff *diff;
    const char *names[SIDE_COUNT];
};

typedef void profile_writer(FILE *out, const struct profile *profile,
                            const struct text_options *options);
typedef void diff_writer(FILE *out, const struct named_diff *diff,
                         const struct text_options *options);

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

profile_writer folded_write, html_write, massif_write, pprof_write;
diff_writer folded_write_diff, html_write_diff, json_write_diff, text_write_diff;

/* `time_ns` counts from 1970, and 0 is unknown. pprof_write gives the moment of the dump. */
void pprof_write_at(FILE *out, const struct profile *profile, const struct text_options *options,
                    uint64_t time_ns);

/* Only the JSON that the page draws. */
profile_writer html_write_data;
