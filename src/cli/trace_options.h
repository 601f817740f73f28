/* The command line of a traced run. */
#pragma once

#include "cli/listening.h"
#include "cli/memory_limit.h"
#include "cli/view_options.h"

enum choice {
    CHOICE_DEFAULT,
    CHOICE_YES,
    CHOICE_NO,
};

struct trace_options {
    /* The target is one of these three. */
    char **command;
    pid_list pids;
    struct selection selection;

    struct listening listening;
    bool selects;
    bool all;
    bool connects; /* to that address, and traces nothing */
    bool asks_to_trace;

    const char *output_path;
    const char *user_name;
    uint64_t duration_ns;
    struct memory_limit memory;
    uint64_t sample_interval;
    double max_overhead;
    uint64_t max_pause_ns;
    struct custom_allocator allocator;
    bool debuginfod;
    enum choice follow;
    enum choice scan;
    const char *heap_snapshot_path;
    struct watches watches;
    const char *on_match;
    bool is_top;
    uint64_t interval_ns;
    uint64_t refresh_ns;
    struct view_options view;
};

bool trace_options_parse(struct trace_options *options, bool is_top, int argc, char **argv,
                         struct error *error);
void trace_options_free(struct trace_options *options);
