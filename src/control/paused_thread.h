/* One thread on its way to a standstill, and how its registers are read once it is there. */
#pragma once

#include "control/registers.h"
#include "model/thread_state.h"
#include "wire/pause.h"

struct paused_thread {
    struct thread_state state;
    bool is_seized;
    bool has_timer;
    unsigned surveys_outside_calls; /* in a row */
    struct call_evidence evidence;
    bool has_transferred; /* it was seen in a call that an interrupt would cut short */
    bool was_interrupted; /* by ptrace */
    bool is_stopped;      /* it is in a tracee stop, and does not just wait in a call */
    bool is_gone;
};

/* Returns whether the thread has stopped for its tracer, which must be the caller. */
bool paused_thread_read_stopped(struct paused_thread *thread);
void paused_thread_note_waiting(struct paused_thread *thread, const struct wire_thread *surveyed);
