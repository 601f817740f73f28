/*
 * Brings every thread of a process to a standstill. ptrace's own way to stop a thread breaks into
 * its system call, which then fails, ends early or loses its timeout. So the guard holds threads
 * between calls, and those that wait in one are left alone. ptrace interrupts a thread only if
 * the guard cannot hold it, and only at a moment when that is unlikely to show.
 *
 * One thread makes all these calls, and is the tracer of the process.
 */
#pragma once

#include "base/word_map.h"
#include "control/pause_guard.h"
#include "control/paused_thread.h"

struct standstill {
    /* The caller sets these, and zeroes the rest. */
    uint32_t pid;
    struct pause_guard *guard; /* NULL for a dying process, whose calls no longer matter */
    bool is_tracer;            /* the caller ptraces the threads already; else each is seized */
    bool insists;              /* interrupts the threads that only wait, if they cannot be held */

    VECTOR(struct paused_thread) threads;
    bool may_escape;         /* a waiting thread will run on if its call ends */
    uint32_t escapes;        /* the guard's count, as of which the threads are still */
    unsigned spoilt_surveys; /* those before which a thread had run that could not be held */
    bool has_borrower;       /* a child of vfork, which cannot be stopped with the threads */
    bool is_refused;         /* a thread could not be seized */

    WORD_MAP(struct thread_index) indexes;
    thread_survey survey;
    uint64_t armed_ns;
};

/* Takes a step, and returns whether all threads are still. */
bool standstill_step(struct standstill *standstill);
/*
 * Holds no further thread. Those that are stopped stay so, until the caller resumes them or ends.
 */
void standstill_end(struct standstill *standstill);
void standstill_free(struct standstill *standstill);
