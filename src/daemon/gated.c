/* The one tracer of all processes that carry the gate. It exists only while there are any. */
#include <signal.h>

#include "analysis/filter.h"

#include "daemon/state.h"

void gated_add(struct daemon *daemon, uint32_t pid)
{
    struct shifted_tracer started = daemon->gated;
    struct error error;

    if (!started.tracer && !daemon_start_tracer(daemon, NULL, &started, &error)) {
        daemon->options.say("pid %u carries the gate, and is skipped: %s", pid, error.message);
        return;
    }
    pthread_mutex_lock(&daemon->lock);
    daemon->gated = started;
    pthread_mutex_unlock(&daemon->lock);
    tracer_offer(started.tracer, pid);
}

struct profile *gated_profile(struct daemon *daemon, uint32_t pid)
{
    struct profile *profile =
        daemon->gated.tracer ? tracer_profile(daemon->gated.tracer, false) : NULL;
    struct error error;

    if (profile && filter_apply(&(struct filter){.pid = pid}, profile, &error)) {
        skipped_list_free(&profile->skipped);
        return profile;
    }
    profile_destroy(profile);
    return NULL;
}

/* SIGTERM and its kin are how a service is stopped, and say nothing of its memory. */
static bool was_killed(const struct process_ending *ending)
{
    return ending->ending == ENDING_SIGNAL &&
           (ending->number == SIGKILL || ending->number == SIGABRT || ending->number == SIGSEGV);
}

static bool is_needed(const struct daemon *daemon)
{
    const struct resident *resident;

    for (size_t cursor = 0; (resident = census_next(&daemon->census, &cursor));) {
        if (resident->has_gate)
            return true;
    }
    return false;
}

void gated_check_endings(struct daemon *daemon)
{
    bool is_idle = daemon->gated.tracer && !is_needed(daemon);
    process_ending_list endings = {0};
    struct error error;

    if (is_idle)
        tracer_finish(daemon->gated.tracer, &error);
    if (daemon->gated.tracer)
        endings = tracer_take_endings(daemon->gated.tracer);
    VECTOR_FOR_EACH(ending, &endings) {
        if (ending->ending == ENDING_EXEC)
            census_note_exec(&daemon->census, ending->pid);
        if (!cases_close_pid(daemon, ending->pid) && (was_killed(ending) || ending->was_let_go))
            cases_conclude(daemon, gated_profile(daemon, ending->pid), 0, false);
    }
    vector_free(&endings);
    if (is_idle)
        gated_stop(daemon);
}

void gated_dump_all(struct daemon *daemon)
{
    const struct resident *resident;

    for (size_t cursor = 0; (resident = census_next(&daemon->census, &cursor));) {
        if (resident->has_gate)
            cases_conclude(daemon, gated_profile(daemon, (uint32_t)resident->pid), 0, false);
    }
}

void gated_stop(struct daemon *daemon)
{
    struct tracer *tracer = daemon->gated.tracer;

    pthread_mutex_lock(&daemon->lock);
    daemon->gated.tracer = NULL;
    pthread_mutex_unlock(&daemon->lock);
    daemon_end_tracer(tracer);
}
