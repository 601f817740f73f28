/* One thread of a paused process, and the registers that a scan starts from. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "memtrace_wire.h"

struct paused_thread {
    uint32_t tid;
    bool is_still;         /* it runs none of its code, and the members below are known */
    uint64_t stack_in_use; /* the lowest address */
    uint64_t thread_pointer;
    VECTOR(uint64_t) registers;

    /* How it was brought to that */
    bool is_seized;
    bool has_timer;
    unsigned surveys_outside_calls; /* in a row */
    bool was_interrupted;
    bool is_stopped;
    bool is_gone;
};

/* Succeeds if the thread has stopped for its tracer, which must be the caller. */
bool paused_thread_read_stopped(struct paused_thread *thread);
void paused_thread_note_waiting(struct paused_thread *thread, const struct wire_thread *surveyed);

/* Whether this system call only waits, so that an interruption cannot leave it half done. */
bool call_only_waits(int64_t call);
bool call_replaces_program(int64_t call);

/* If the thread has stopped with its system call failing with EINTR, has the call start again. */
void paused_thread_hide_interruption(const struct paused_thread *thread);
