/*
 * Serves the tracee stops of the processes that memtrace ptraces. Why a thread has stopped is among
 * the events by then, so draining those does most of the work, and the thread can go on.
 */
#pragma once

#include "capture/scanning.h"
#include "control/supervisor.h"

/* The caller sets the first three members. */
struct supervision {
    struct lifecycle *lifecycle;
    struct scanning *scanning;
    struct supervisor supervisor;
    bool has_match_signal; /* that thread was held by a signal, and not in the gate */
    bool has_waiters;      /* threads wait in a gate, for a tracee stop that has been asked for */
    bool is_at_match;      /* the thread of a match stop has arrived, and is left where it is */
};

/* Serves a few stops, and returns whether more threads may be waiting. */
bool supervision_serve(struct supervision *supervision);
/* Serves all that are waiting, unless they keep coming. */
void supervision_serve_waiting(struct supervision *supervision);
/* Before the tracer ends. Also waits for each thread that has a hold by SIGSTOP on its way. */
void supervision_serve_last(struct supervision *supervision);
/* Lets go of the thread of a match stop, if there is one, so that its process stays stopped. */
void supervision_leave_at_match(const struct supervision *supervision);
