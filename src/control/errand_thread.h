/*
 * Finds a thread that can run an errand, and brings it to a tracee stop without disturbing a system
 * call. A thread that computes is stopped by a timer that ticks only in user mode. One that waits
 * is interrupted, if its call can begin again as it was.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum errand_stop_kind {
    ERRAND_RUNNING, /* or gone */
    ERRAND_INTERRUPTED,
    ERRAND_SIGNALLED,
    ERRAND_ENTERS_CALL,
    ERRAND_LEAVES_CALL,
    ERRAND_EVENT, /* job control, or what a supervisor has asked to hear of */
};

struct errand_stop {
    enum errand_stop_kind kind;
    int signal;
    uint64_t position;
    uint64_t call;  /* that it enters */
    int64_t result; /* of a call that it leaves */
};

/* Later tries prefer other threads. Returns 0 if none is fit at the moment. */
uint32_t errand_thread_choose(uint32_t pid, unsigned try);
/* For a thread that the caller has seized. Returns whether it has stopped for memtrace's sake. */
bool errand_thread_stop(uint32_t tid);
/* Waits for a seized thread's next stop, but not for ever. It does not take the stop's report. */
struct errand_stop errand_thread_await(uint32_t tid);
/* Whether the thread waits in a system call that can be interrupted and begun again. */
bool errand_thread_only_waits(uint32_t tid);
/* Whether a stopped thread can be sent elsewhere and back without its noticing. */
bool errand_thread_can_leave(uint32_t tid);
