/* The one tracer of all processes that carry the gate. It exists only while there are any. */
#pragma once

#include <pthread.h>

#include "daemon/options.h"
#include "daemon/shifted_tracer.h"

struct gated {
    const struct daemon_options *options;
    uint64_t daemon_start_ns;

    pthread_mutex_t lock; /* for changing `shared`, and for reading it on another thread */
    struct shifted_tracer shared;
};

void gated_init(struct gated *gated, const struct daemon_options *options,
                uint64_t daemon_start_ns);

/* Starts the tracer if need be. A failure goes to the log. */
void gated_add(struct gated *gated, uint32_t pid);
bool gated_is_running(const struct gated *gated);

/* The profile of one process, or NULL if that is not sampled. */
struct profile *gated_profile(struct gated *gated, uint32_t pid);
/* Adds all gated processes to a profile. Any thread may call this. */
void gated_append(struct gated *gated, struct profile *profile);

/* The processes that have ended since the last call. The caller frees the list. */
process_ending_list gated_take_endings(struct gated *gated);

/* Ends the recording. Its profiles and endings can be taken until gated_stop. */
void gated_finish(struct gated *gated);
/* Frees the tracer. gated_add starts another. */
void gated_stop(struct gated *gated);
