/*
 * A tracer counts time from its own start. This one also knows when that was on the daemon's clock.
 */
#pragma once

#include "trace/tracer.h"

struct shifted_tracer {
    struct tracer *tracer; /* NULL if there is none */
    uint64_t shift_ns;
};

bool shifted_tracer_start(struct shifted_tracer *started, const struct tracer_options *options,
                          uint64_t daemon_start_ns, struct error *error);
/* Also gives the tracer's memory back to the system. */
void shifted_tracer_end(struct shifted_tracer shifted);

/* Adds what it has recorded so far to a profile that is on the daemon's clock. */
void shifted_tracer_append(const struct shifted_tracer *shifted, struct profile *profile);
