/*
 * What the main thread does while the tracer records: it refreshes the view, and answers signals
 * and keys with dumps, scans or the end of the run.
 */
#pragma once

#include "run/dump_files.h"
#include "run/run_options.h"
#include "run/signals.h"

struct run_loop {
    /* The caller lends these, and zeroes the rest. */
    const struct run_options *options;
    struct tracer *tracer;
    struct live_view *view;
    struct signals *signals;
    struct dump_files *dumps;

    bool targets_ended;
    struct received_signal end; /* what has asked memtrace to end; quitting counts as SIGINT */
};

/* Returns when the targets have ended, the time is up or the user asks. */
void run_loop_until_end(struct run_loop *loop);

/*
 * If the targets have ended while the user has paused the screen or opened a page, this goes on
 * until they are back at the list.
 */
void run_loop_wait_for_reader(struct run_loop *loop);

/* A profile of the present, with --only, --skip and the suppressions applied. Any thread may call
 * this. */
struct profile *run_loop_take_profile(const struct run_loop *loop, bool with_scan);
