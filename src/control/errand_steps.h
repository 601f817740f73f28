/* Takes a thread that has stopped through an errand. The caller is its tracer. */
#pragma once

#include "arch/threads.h"
#include "control/errand.h"

enum errand_outcome {
    ERRAND_TRY_AGAIN, /* nothing has been done */
    ERRAND_FAILED,
    ERRAND_UNDER_WAY, /* the thread does the rest by itself, once it is resumed */
    ERRAND_DONE,      /* the thread is still stopped */
};

/* The caller sets the first three members. */
struct errand_steps {
    const struct errand *errand;
    uint32_t tid;
    bool stays_stopped; /* it must not get back to the program before the caller resumes it */

    struct general_registers stopped;
    struct general_registers resumed;
    bool was_waiting; /* in a call that must begin again, or be interrupted by a signal */
    uint64_t signal_mask;
    uint64_t room;
    uint64_t foothold;
    uint64_t way_back;                      /* see struct errand_code */
    uint8_t covered[ERRAND_FOOTHOLD_BYTES]; /* what the foothold had */
};

/* The error is set for ERRAND_FAILED. A signal that arrives meanwhile stays in the thread's stop.
 */
enum errand_outcome errand_steps_take(struct errand_steps *steps, struct error *error);
/* After ERRAND_UNDER_WAY. It needs no ptrace. */
bool errand_steps_await_end(const struct errand_steps *steps, struct error *error);
