#include <malloc.h>
#include <sys/param.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/units.h"
#include "daemon/state.h"
#include "profile/append.h"

enum {
    CASE_TICK_MS = 200
};

bool daemon_start_tracer(struct daemon *daemon, const pid_list *pids,
                         struct shifted_tracer *started, struct error *error)
{
    static const pid_list none;
    struct tracer_options options = daemon->options.tracer;

    options.pids = pids ?: &none;
    options.capture.takes_offers = !pids;
    options.capture.sample_interval = pids ? 0 : options.capture.sample_interval;
    options.capture.scans &= pids != NULL;
    started->tracer = tracer_start(&options, error);
    started->shift_ns = started->tracer ? tracer_origin_ns(started->tracer) - daemon->start_ns : 0;
    return started->tracer != NULL;
}

void daemon_end_tracer(struct tracer *tracer)
{
    tracer_destroy(tracer);
    malloc_trim(0);
}

static void take_census(struct daemon *daemon)
{
    struct resident *resident;
    bool resumes =
        daemon->rest_until_ns && clock_now_ns() >= daemon->rest_until_ns && budget_reopen();

    if (resumes)
        daemon->rest_until_ns = 0;
    census_take(&daemon->census, daemon->options.least_growth);
    for (size_t cursor = 0;
         !daemon->rest_until_ns && (resident = census_next(&daemon->census, &cursor));) {
        if (resident->is_newly_gated || (resumes && resident->has_gate))
            gated_add(daemon, (uint32_t)resident->pid);
        if (resident->gain.bytes && clock_now_ns() >= resident->next_case_ns)
            cases_open(daemon, resident);
    }
    if (daemon->census.reached_limit && !daemon->said_limit)
        daemon->options.say("some processes are not watched: the limit is %s, or `ulimit -n`",
                            format_count(CENSUS_LIMIT).text);
    daemon->said_limit = daemon->census.reached_limit;
    pthread_mutex_lock(&daemon->lock);
    daemon->watched = daemon->census.count;
    pthread_mutex_unlock(&daemon->lock);
}

/* Every trace ends with its dump, and the daemon starts afresh a window later. */
static void shed_memory(struct daemon *daemon)
{
    struct error ignored;

    if (daemon->gated.tracer)
        tracer_finish(daemon->gated.tracer, &ignored);
    gated_check_endings(daemon);
    cases_close_due(daemon, true);
    gated_stop(daemon);
    cases_forget_closed(daemon);
    malloc_trim(0);
    daemon->rest_until_ns = clock_now_ns() + daemon->options.window_ns;
    daemon->options.say("memory has run out, so nothing is traced for %s",
                        format_duration(daemon->options.window_ns).text);
}

uint64_t daemon_step(struct daemon *daemon)
{
    uint64_t now_ns = clock_now_ns();

    if (now_ns >= daemon->next_census_ns) {
        daemon->next_census_ns = now_ns + daemon->options.interval_ns;
        take_census(daemon);
    }
    if (budget_state() != BUDGET_OPEN && !daemon->rest_until_ns)
        shed_memory(daemon);
    cases_close_due(daemon, false);
    gated_check_endings(daemon);
    if (daemon->open_cases.count || daemon->gated.tracer)
        return MIN(daemon->next_census_ns, now_ns + CASE_TICK_MS * MILLISECOND_NS);
    return daemon->next_census_ns;
}

void daemon_dump_all(struct daemon *daemon)
{
    VECTOR_FOR_EACH(open, &daemon->open_cases) {
        if (open->own.tracer)
            cases_conclude(daemon, tracer_profile(open->own.tracer, false), 0, false);
    }
    gated_dump_all(daemon);
}

static void append_tracer(struct profile *profile, const struct shifted_tracer *each)
{
    struct profile *part = each->tracer ? tracer_profile(each->tracer, false) : NULL;

    if (part)
        profile_append(profile, part, each->shift_ns);
    profile_destroy(part);
}

static void append_closed(struct profile *profile, const struct closed_case *closed)
{
    profile_append(profile, closed->profile, 0);

    struct process_facts *facts = &vector_last(&profile->processes)->facts;

    if (facts->ending == ENDING_NONE && closed_case_has_ended(closed))
        facts->ending = ENDING_UNKNOWN;
}

struct profile *daemon_profile(struct daemon *daemon)
{
    struct profile *profile = profile_create();

    pthread_mutex_lock(&daemon->lock);
    VECTOR_FOR_EACH(closed, &daemon->closed_cases)
        append_closed(profile, closed);
    VECTOR_FOR_EACH(open, &daemon->open_cases)
        append_tracer(profile, &open->own);
    append_tracer(profile, &daemon->gated);
    if (!profile->processes.count)
        vector_push(&profile->notes,
                    string_format("nothing is being traced: %s watched, and none keeps growing",
                                  format_counted(daemon->watched, "process").text));
    pthread_mutex_unlock(&daemon->lock);
    profile_set_duration(profile, clock_now_ns() - daemon->start_ns);
    return profile;
}

void daemon_add_metrics(struct daemon *daemon, struct metric_table *table)
{
    static const struct metric watched = {"watched_processes",
                                          "Processes whose resident memory is being watched."};
    static const struct metric cases = {"cases_total",
                                        "Times that a process was traced because it kept growing."};
    static const struct metric suspect = {"suspect_growth_bytes_per_second",
                                          "The fastest growing line in each of the latest cases."};

    pthread_mutex_lock(&daemon->lock);
    metric_add(table, &watched, NULL, (double)daemon->watched);
    metric_add(table, &cases, NULL, (double)daemon->case_count);
    VECTOR_FOR_EACH(closed, &daemon->closed_cases) {
        const struct process_facts *facts = &vector_last(&closed->profile->processes)->facts;
        AUTO_FREE char *pid = string_format("%u", facts->pid);

        if (closed->suspect)
            metric_add(table, &suspect,
                       (const char *[]){"pid", pid, "comm", facts->comm, "unit", facts->unit,
                                        "container", facts->container, "site", closed->suspect,
                                        NULL},
                       (double)closed->bytes_per_second);
    }
    pthread_mutex_unlock(&daemon->lock);
}

struct daemon *daemon_create(const struct daemon_options *options)
{
    struct daemon *daemon = memory_zeroed(1, sizeof(*daemon));

    daemon->options = *options;
    daemon->start_ns = clock_now_ns();
    pthread_mutex_init(&daemon->lock, NULL);
    daemon_step(daemon);
    options->say("watching %s; dumps go to %s", format_counted(daemon->watched, "process").text,
                 options->folder->path);
    return daemon;
}

void daemon_destroy(struct daemon *daemon)
{
    if (!daemon)
        return;
    cases_close_due(daemon, true);
    gated_check_endings(daemon);
    gated_stop(daemon);
    cases_forget_closed(daemon);
    vector_free(&daemon->open_cases);
    census_free(&daemon->census);
    pthread_mutex_destroy(&daemon->lock);
    free(daemon);
}
