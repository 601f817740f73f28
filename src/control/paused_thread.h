/* One thread of a paused process, and the registers that a scan starts from. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "wire/wire.h"

struct paused_thread {
    uint32_t tid;
    bool is_still; /* it runs none of its code, and the members below are known */
    struct unwind_position position;
    bool has_ended;       /* by itself, before the pause; the kernel only has yet to remove it */
    bool is_in_call;      /* a system call */
    bool is_at_milestone; /* the position is that of its caller */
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

/* For a thread that is inside this call: only what its caller has can still be needed. */
void paused_thread_note_caller(struct paused_thread *thread,
                               const struct wire_milestone_call *call);

/* A function that calls no other may keep values this far below the stack pointer. */
extern const uint64_t red_zone_bytes;

/* Whether this system call only waits, so that an interruption cannot leave it half done. */
bool call_only_waits(int64_t call);
bool call_replaces_program(int64_t call);

/* If the thread has stopped with its system call failing with EINTR, has the call start again. */
void paused_thread_hide_interruption(const struct paused_thread *thread);
