/* One traced run, for the files that take it from the command line to its exit status. */
#pragma once

#include "cli/dump_files.h"
#include "cli/live_view.h"
#include "cli/signals.h"

struct run {
    struct trace_options options;
    struct user *invoker;
    struct user *chosen_user;
    char *command_path;
    char *comm;
    uint32_t pid;
    struct launch launch;
    struct inheritance inheritance;
    struct signals signals;
    struct dump_files dumps;
    struct output *heap_snapshot;
    struct live_view view;
    struct tracer *tracer;
    struct profile *profile;
    bool targets_ended;
    const struct match_stop *match_stop; /* set if a watch has stopped a process */
    int end_signal;                      /* what asked memtrace to end, or 0 */
    uint64_t end_signal_ns;
};

/* run_start.c: checks the target and the outputs, then starts tracing. */
bool run_start(struct run *run, struct error *error);
struct profile *run_take_profile(struct run *run, bool with_scan);

/* run_command.c: waits for a launched command once tracing is over, and returns its status. */
int run_finish_command(struct run *run, bool written);

/* connect.c: `top --connect`. Returns its status. */
int connect_and_watch(const struct trace_options *options);
