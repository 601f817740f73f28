/*
 * trial/ is a small program that is built into memtrace, and traced to try out an unknown glibc.
 * This header says what it does, for the command that judges the trace.
 */
#pragma once

enum {
    TRIAL_THREADS = 3, /* at one time */
    TRIAL_STACK_BYTES = 1 << 20,
    TRIAL_LOST_BYTES_PER_THREAD = 1000,
};
