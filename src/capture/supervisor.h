/*
 * ptrace, used only to make a launched command wait: at an exec or fork until its probes are in
 * place, and while the ring is full. Everything else passes through unchanged.
 *
 * The kernel lets go of every tracee when the tracing thread ends, without stopping any. That is
 * how memtrace detaches, and why killing it is safe. One thread must make all these calls.
 */
#pragma once

#include "capture/launch.h"
#include "memtrace_wire.h"

enum stop_kind {
    STOP_PASSING, /* needs nothing from memtrace */
    STOP_NEW_TASK,
    STOP_EXEC,
    STOP_EXIT,
    STOP_HOLD,
};

struct stop {
    enum stop_kind kind;
    uint32_t tid;
    int signal;       /* to deliver */
    bool job_control; /* it is to stay stopped until SIGCONT */
};

struct supervisor {
    struct launch *launch; /* may be NULL */
    volatile struct wire_shared *shared;
    uint32_t holds_seen;
};

bool supervisor_seize(struct supervisor *supervisor, struct error *error);

/* Every thread of a process that was not launched, without stopping any. */
bool supervisor_seize_running(uint32_t pid, struct error *error);

/* Returns false if no thread is waiting. Each stop must be resumed, released or kept before the
 * next. */
bool supervisor_next(struct supervisor *supervisor, struct stop *stop);
void supervisor_resume(const struct stop *stop);
void supervisor_release(const struct stop *stop);
void supervisor_keep(const struct stop *stop);

/* Blocks or unblocks the hold signal in a stopped thread. Returns whether it was blocked. */
bool supervisor_mask_holds(uint32_t tid, bool blocked);
