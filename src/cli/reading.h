/* What report and diff share: their options, the dumps that they load, and their output. */
#pragma once

#include "analysis/filter.h"
#include "base/output.h"
#include "cli/view_options.h"
#include "names/names.h"
#include "report/formats.h"
#include "run/progress_line.h"

struct loaded_dump {
    const char *path;
    bool is_file; /* so that it can be read again */
    struct profile *profile;
};

struct reading {
    const char *command; /* such as "memtrace report" */
    const char *usage;
    const char *description;
    size_t dump_count;

    struct view_options view;
    struct name_sources names;
    struct filter filter;
    const struct format *format;
    const char *output_path;
    uint32_t site;
    struct loaded_dump dumps[SIDE_COUNT];
    size_t given;
    struct user *invoker;
    struct output *output;
    struct progress_line line;
};

bool reading_parse(struct reading *reading, int argc, char **argv, struct error *error);
/* Checks the output, then loads the dumps, adds names, and applies suppressions and the filter. */
bool reading_load(struct reading *reading, struct error *error);
bool reading_write(struct reading *reading, output_writer *writer, const void *context,
                   struct error *error);
void reading_free(struct reading *reading);
