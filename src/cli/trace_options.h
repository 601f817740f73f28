/* The command line of a traced run. */
#pragma once

#include "cli/view_options.h"
#include "run/listening.h"
#include "run/run_options.h"

/* It must not be moved, since `run` points into `view`. */
struct trace_options {
    struct run_options run;
    struct view_options view;
    struct listening listening;
    bool connects; /* it only watches the memtrace at that address, and traces nothing */

    /* These only serve to find options that do not go together. */
    bool all;
    bool asks_to_trace;
    const char *on_match;
};

/* The options must be freed even if this fails. */
bool trace_options_parse(struct trace_options *options, bool is_top, int argc, char **argv,
                         struct error *error);
void trace_options_free(struct trace_options *options);
