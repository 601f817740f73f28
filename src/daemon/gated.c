#include "daemon/gated.h"

#include "analysis/filter.h"

void gated_init(struct gated *gated, const struct daemon_options *options, uint64_t daemon_start_ns)
{
    *gated = (struct gated){options, daemon_start_ns, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static bool start_tracer(struct gated *gated, struct error *error)
{
    static const pid_list none;
    struct tracer_options options = gated->options->tracer;
    struct shifted_tracer started;

    options.pids = &none;
    options.capture.takes_offers = true;
    options.capture.scans = false;
    options.capture.spares_carriers = true;
    if (!shifted_tracer_start(&started, &options, gated->daemon_start_ns, error))
        return false;
    pthread_mutex_lock(&gated->lock);
    gated->shared = started;
    pthread_mutex_unlock(&gated->lock);
    return true;
}

void gated_add(struct gated *gated, uint32_t pid)
{
    struct error error;

    if (gated_is_running(gated) || start_tracer(gated, &error))
        tracer_offer(gated->shared.tracer, pid);
    else
        gated->options->say("pid %u carries the gate, and is skipped: %s", pid, error.message);
}

bool gated_is_running(const struct gated *gated)
{
    return gated->shared.tracer != NULL;
}

struct profile *gated_profile(struct gated *gated, uint32_t pid)
{
    struct profile *profile =
        gated_is_running(gated) ? tracer_profile(gated->shared.tracer, false) : NULL;
    struct error error;

    if (profile && filter_apply(&(struct filter){.pid = pid}, profile, &error)) {
        skipped_list_free(&profile->skipped);
        return profile;
    }
    profile_destroy(profile);
    return NULL;
}

void gated_append(struct gated *gated, struct profile *profile)
{
    pthread_mutex_lock(&gated->lock);
    shifted_tracer_append(&gated->shared, profile);
    pthread_mutex_unlock(&gated->lock);
}

process_ending_list gated_take_endings(struct gated *gated)
{
    return gated_is_running(gated) ? tracer_take_endings(gated->shared.tracer)
                                   : (process_ending_list){0};
}

void gated_finish(struct gated *gated)
{
    struct error ignored;

    if (gated_is_running(gated))
        tracer_finish(gated->shared.tracer, &ignored);
}

void gated_stop(struct gated *gated)
{
    struct shifted_tracer stopped = gated->shared;

    pthread_mutex_lock(&gated->lock);
    gated->shared.tracer = NULL;
    pthread_mutex_unlock(&gated->lock);
    shifted_tracer_end(stopped);
}
