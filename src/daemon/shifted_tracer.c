#include "daemon/shifted_tracer.h"

#include <malloc.h>

#include "profile/append.h"

bool shifted_tracer_start(struct shifted_tracer *started, const struct tracer_options *options,
                          uint64_t daemon_start_ns, struct error *error)
{
    started->tracer = tracer_start(options, error);
    started->shift_ns = started->tracer ? tracer_origin_ns(started->tracer) - daemon_start_ns : 0;
    return started->tracer != NULL;
}

void shifted_tracer_end(struct shifted_tracer shifted)
{
    tracer_destroy(shifted.tracer);
    malloc_trim(0);
}

void shifted_tracer_append(const struct shifted_tracer *shifted, struct profile *profile)
{
    struct profile *part = shifted->tracer ? tracer_profile(shifted->tracer, false) : NULL;

    if (part)
        profile_append(profile, part, shifted->shift_ns);
    profile_destroy(part);
}
