/*
 * ptrace, used only to make a launched command wait: at an exec or fork until its probes are in
 * place, and while the ring is full. Everything else passes through unchanged.
 *
 * The kernel lets go of every tracee when the tracing thread ends, without stopping any. That is
 * how memtrace detaches, and why killing it is safe. One thread must make all these calls.
 */
#pragma once

#include "control/holds.h"
#include "control/launch.h"

enum tracee_stop_kind {
    TRACEE_PASSING, /* needs nothing from memtrace */
    TRACEE_NEW_TASK,
    TRACEE_EXEC,
    TRACEE_EXIT,
    TRACEE_HELD, /* see control/holds.h */
    TRACEE_GONE, /* no stop: it has ended, and has been reaped */
};

struct tracee_stop {
    enum tracee_stop_kind kind;
    uint32_t tid;
    int signal;       /* to deliver */
    bool job_control; /* it is to stay stopped until SIGCONT */
    uint32_t child;   /* the thread or process that it has just started, or 0 */
    int wait_status;  /* if it is gone */
};

struct supervisor {
    struct launch *launch; /* may be NULL */
    struct holds *holds;
};

/* Seizes the launched command, with all the threads and children that it will have. */
bool supervisor_seize(struct supervisor *supervisor, struct error *error);

/* Seizes every thread of a process that was not launched, without stopping any. */
bool supervisor_seize_running(uint32_t pid, struct error *error);

/*
 * An exec kills the other threads and waits until their tracer has reaped them, and seizing one
 * more waits for the exec. So another thread calls this while a process is being seized.
 */
void supervisor_reap_threads(uint32_t pid);

/*
 * Returns false if no thread is waiting. Each stop but a hold comes again until it is resumed or
 * released.
 */
bool supervisor_next(struct supervisor *supervisor, struct tracee_stop *stop);
void supervisor_resume(const struct tracee_stop *stop);
/* Brings about a stop of the kind TRACEE_NEW_TASK, unless another comes first. */
void supervisor_interrupt(uint32_t tid);
bool supervisor_is_leader(uint32_t tid);
/* Resumes the thread, and ptraces it no longer. */
void supervisor_release(const struct tracee_stop *stop);

/*
 * For the stop of a hold or an exec. If an errand has since taken the thread to another stop, such
 * as a signal's, it will be resumed as that one needs.
 */
void supervisor_catch_up(struct holds *holds, struct tracee_stop *stop);
/* Resumes the thread if it has stopped, unless for a fork, an exec or an exit. */
void supervisor_resume_if_idle(struct holds *holds, uint32_t tid);
/* If the thread has stopped for a hold, it will not get that signal when it is let go. */
void supervisor_drop_hold(struct holds *holds, uint32_t tid);

/*
 * For a thread that has just called exec: if it blocks every signal that could hold it, unblocks
 * one, and returns true. The second call blocks that again.
 */
bool supervisor_allow_holds(uint32_t tid);
void supervisor_restore_mask(uint32_t tid);
