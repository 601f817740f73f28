/*
 * Decides when to look at each process's resident memory. A look at a large heap takes a second, so
 * most are taken on a thread of their own, and are followed by a long rest.
 */
#pragma once

#include <pthread.h>

#include "trace/look_job.h"

typedef VECTOR(struct look_job) look_jobs;

/* It starts zeroed. The tracing thread makes all calls but the last. */
struct lookout {
    look_jobs waiting;
    look_jobs running;
    look_jobs last; /* of the processes that run on when the trace ends */
    pthread_t thread;
    bool has_thread;
    _Atomic bool is_cancelled;
    uint64_t rest_until_ns;
    uint64_t round_cost_ns; /* of the looks that the tracing thread has taken since the last step */
};

/* `time_ns` is the present, as the run counts it. */
void lookout_take_offer(struct lookout *lookout, struct traced_process *process,
                        const struct look_offer *offer, uint64_t time_ns);
/* For a process that has ended. */
void lookout_forget(struct lookout *lookout, const struct traced_process *process);
/* Call it after each round of events. */
void lookout_step(struct lookout *lookout);
/* Takes the last looks, once the tracing thread has ended, and frees everything. */
void lookout_finish(struct lookout *lookout);
