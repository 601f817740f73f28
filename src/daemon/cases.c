#include "daemon/cases.h"

#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"
#include "capture/target.h"
#include "proc/procfs.h"

/* After a case, a process is left alone for some windows. Each further case doubles that. */
enum {
    FIRST_REST_WINDOWS = 10,
    MAX_REST_DOUBLINGS = 8,
};

struct open_case {
    uint32_t pid;
    pid_list *pids;            /* The tracer points to it, so it must not move with the case. */
    struct shifted_tracer own; /* A gated process has none. */
    uint64_t end_ns;
};

void cases_init(struct cases *cases, const struct daemon_options *options, uint64_t daemon_start_ns,
                struct gated *gated, struct closed_cases *closed)
{
    *cases =
        (struct cases){options, daemon_start_ns, gated, closed, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void cases_free(struct cases *cases)
{
    vector_free(&cases->list);
}

static size_t count_tracers(const struct cases *cases)
{
    size_t count = 0;

    VECTOR_FOR_EACH(open, &cases->list)
        count += open->own.tracer != NULL;
    return count;
}

static void free_pids(pid_list *pids)
{
    vector_free(pids);
    free(pids);
}

static bool start_tracer(const struct cases *cases, struct open_case *open, struct error *error)
{
    struct tracer_options options = cases->options->tracer;

    options.pids = open->pids;
    options.capture.takes_offers = false;
    options.capture.sample_interval = 0;
    return target_check_pid(open->pid, error) &&
           shifted_tracer_start(&open->own, &options, cases->daemon_start_ns, error);
}

void cases_open(struct cases *cases, struct resident *resident)
{
    const struct daemon_options *options = cases->options;
    struct open_case open = {.pid = (uint32_t)resident->pid};
    bool is_sampled = resident->has_gate && gated_is_running(cases->gated);
    AUTO_FREE char *comm = proc_read_comm(open.pid);
    struct error error;

    if (!comm || (!is_sampled && count_tracers(cases) == DAEMON_MAX_CASE_TRACERS))
        return;

    AUTO_FREE char *news = string_format(
        "%s (pid %u) has grown by %s in %s", comm, open.pid, format_size(resident->gain.bytes).text,
        format_duration(resident->gain.samples * options->interval_ns).text);

    resident->next_case_ns =
        clock_now_ns() +
        options->window_ns * (1 + (FIRST_REST_WINDOWS << MIN(resident->cases, MAX_REST_DOUBLINGS)));
    resident->cases++;
    open.pids = memory_zeroed(1, sizeof(*open.pids));
    vector_push(open.pids, open.pid);
    if (!is_sampled && !start_tracer(cases, &open, &error)) {
        options->say("%s, and is skipped: %s", news, error.message);
        free_pids(open.pids);
        return;
    }
    options->say("%s; %s for %s", news, is_sampled ? "following its samples" : "tracing it",
                 format_duration(options->window_ns).text);
    open.end_ns = clock_now_ns() + options->window_ns;
    pthread_mutex_lock(&cases->lock);
    vector_push(&cases->list, open);
    cases->ever_opened++;
    pthread_mutex_unlock(&cases->lock);
}

static void close_case(struct cases *cases, struct open_case *open)
{
    struct open_case closing = *open;
    struct profile *profile = NULL;
    struct suspect suspect;
    struct error error;

    if (!closing.own.tracer)
        profile = gated_profile(cases->gated, closing.pid);
    else if (tracer_finish(closing.own.tracer, &error))
        profile = tracer_profile(closing.own.tracer, false);
    else
        cases->options->say("pid %u is skipped: %s", closing.pid, error.message);
    pthread_mutex_lock(&cases->lock);
    vector_remove(&cases->list, open);
    pthread_mutex_unlock(&cases->lock);

    /* A gated process is still sampled after its case, so no result needs to be kept for it. */
    if (!closing.own.tracer)
        conclusion_publish(cases->options, profile, NULL);
    else if (conclusion_publish(cases->options, profile, &suspect))
        closed_cases_add(cases->closed, profile, closing.own.shift_ns, suspect);
    profile_destroy(profile);
    shifted_tracer_end(closing.own);
    free_pids(closing.pids);
}

void cases_close_due(struct cases *cases)
{
    for (size_t i = cases->list.count; i-- > 0;) {
        struct open_case *open = &cases->list.items[i];
        struct pollfd over = {open->own.tracer ? tracer_descriptor(open->own.tracer) : -1, POLLIN,
                              0};

        if (clock_now_ns() >= open->end_ns || poll(&over, 1, 0) > 0)
            close_case(cases, open);
    }
}

void cases_close_all(struct cases *cases)
{
    while (cases->list.count)
        close_case(cases, vector_last(&cases->list));
}

bool cases_close_gated(struct cases *cases, uint32_t pid)
{
    VECTOR_FOR_EACH(open, &cases->list) {
        if (open->pid == pid && !open->own.tracer) {
            close_case(cases, open);
            return true;
        }
    }
    return false;
}

void cases_dump_all(struct cases *cases)
{
    VECTOR_FOR_EACH(open, &cases->list) {
        struct profile *profile = open->own.tracer ? tracer_profile(open->own.tracer, false) : NULL;

        conclusion_publish(cases->options, profile, NULL);
        profile_destroy(profile);
    }
}

void cases_append(struct cases *cases, struct profile *profile)
{
    pthread_mutex_lock(&cases->lock);
    VECTOR_FOR_EACH(open, &cases->list)
        shifted_tracer_append(&open->own, profile);
    pthread_mutex_unlock(&cases->lock);
}
