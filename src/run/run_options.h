/* What the user has asked of one traced run, and what that means for its parts. */
#pragma once

#include "analysis/suppressions.h"
#include "names/names.h"
#include "run/live_view.h"
#include "run/memory_limit.h"
#include "trace/tracer.h"

enum choice {
    CHOICE_DEFAULT,
    CHOICE_YES,
    CHOICE_NO,
};

struct run_options {
    /* The target is a command, some pids, or else a selection, which may be of all processes. */
    char **command;
    pid_list pids;
    bool selects;
    struct selection selection;
    const char *user_name; /* for the command, or NULL */

    /* How it is traced. A zero stands for no limit, or for the default. */
    uint64_t duration_ns;
    struct memory_limit memory;
    uint64_t sample_interval;
    enum via via;
    double max_overhead;
    uint64_t max_pause_ns;
    struct custom_allocator allocator;
    const struct program_choice *programs;
    char *folder; /* the working folder, or NULL */
    bool ends_with_command;
    enum choice follow;
    enum choice scan;
    struct watches watches;

    /* What is shown and written. Either path may be NULL. */
    const char *output_path;
    const char *heap_snapshot_path;
    struct name_sources names;
    bool is_top;
    uint64_t interval_ns; /* between plain summaries, or 0 */
    uint64_t refresh_ns;  /* of `top` */
    const struct text_options *text;
    const struct suppressions *suppressions;
};

/* Settles the defaults. The caller adds the ring's size and the interruptions. */
struct capture_options run_options_for_capture(const struct run_options *options, bool lacks_bpf);
struct live_view_options run_options_for_view(const struct run_options *options);

/* For sampling: from $MEMTRACE_SEED, or else a fresh one. */
uint64_t run_options_choose_seed(void);
