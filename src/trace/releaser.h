/*
 * Closes the objects that no process uses any more. Their frames must keep their names, and finding
 * those is slow, so a thread does that first while tracing goes on. The tracing thread takes the
 * steps.
 */
#pragma once

#include <pthread.h>

#include "capture/capture.h"
#include "object/symbolizer.h"

struct releaser {
    /* The caller sets these, and zeroes the rest. */
    struct capture *capture;
    struct symbolizer *symbolizer;
    pthread_mutex_t *profiling; /* held while a profile may refer to any object */

    idle_objects idle;
    pthread_t thread;
    bool has_thread;
    _Atomic bool wants_finish;
    uint64_t next_turn_ns;
};

/* Does what is due, and never waits. */
void releaser_step(struct releaser *releaser);
/*
 * Waits for the thread that saves names. Call it only once the tracing thread has ended: a launched
 * command would be kept waiting too.
 */
void releaser_finish(struct releaser *releaser);
