#include "daemon/daemon.h"

#include <malloc.h>
#include <signal.h>
#include <sys/param.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/units.h"
#include "daemon/cases.h"
#include "profile/append.h"

enum {
    CASE_CHECK_MS = 200
};

struct daemon {
    struct daemon_options options;
    uint64_t start_ns;

    struct census census;
    uint64_t next_census_ns;
    _Atomic size_t watched; /* the census's count, for other threads */
    bool said_limit;
    uint64_t rest_until_ns; /* After memory has run out, nothing is traced until then. Else 0. */

    struct gated gated;
    struct cases cases;
    struct closed_cases closed;
};

static void take_census(struct daemon *daemon)
{
    struct counted_process *process;
    bool resumes =
        daemon->rest_until_ns && clock_now_ns() >= daemon->rest_until_ns && budget_reopen();

    if (resumes)
        daemon->rest_until_ns = 0;
    census_take(&daemon->census, daemon->options.least_growth);
    for (size_t cursor = 0;
         !daemon->rest_until_ns && (process = census_next(&daemon->census, &cursor));) {
        if (daemon->options.tracer.capture.via != VIA_UPROBES &&
            (process->is_newly_gated || (resumes && process->has_gate)))
            gated_add(&daemon->gated, (uint32_t)process->pid);
        cases_consider(&daemon->cases, process);
    }
    if (daemon->census.reached_limit && !daemon->said_limit)
        daemon->options.say("some processes are not watched: the limit is %s, or `ulimit -n`",
                            format_count(CENSUS_LIMIT).text);
    daemon->said_limit = daemon->census.reached_limit;
    daemon->watched = daemon->census.count;
}

/* SIGTERM and its kin are how a service is stopped, and say nothing of its memory. */
static bool was_killed(const struct process_ending *ending)
{
    return ending->ending == ENDING_SIGNAL &&
           (ending->number == SIGKILL || ending->number == SIGABRT || ending->number == SIGSEGV);
}

static bool watches_a_gate(const struct daemon *daemon)
{
    const struct counted_process *process;

    for (size_t cursor = 0; (process = census_next(&daemon->census, &cursor));) {
        if (process->has_gate)
            return true;
    }
    return false;
}

static void dump_gated(struct daemon *daemon, uint32_t pid)
{
    struct profile *profile = gated_profile(&daemon->gated, pid);

    conclusion_publish(&daemon->options, profile, NULL);
    profile_destroy(profile);
}

/* Concludes the gated processes that have ended, and stops their tracer after the last. */
static void check_gated_endings(struct daemon *daemon)
{
    bool is_idle = gated_is_running(&daemon->gated) && !watches_a_gate(daemon);

    if (is_idle)
        gated_finish(&daemon->gated);

    process_ending_list endings = gated_take_endings(&daemon->gated);

    VECTOR_FOR_EACH(ending, &endings) {
        if (ending->ending == ENDING_EXEC)
            census_note_exec(&daemon->census, ending->pid);
        if (!cases_close_gated(&daemon->cases, ending->pid) &&
            (was_killed(ending) || ending->was_let_go))
            dump_gated(daemon, ending->pid);
    }
    vector_free(&endings);
    if (is_idle)
        gated_stop(&daemon->gated);
}

/* Every trace ends with its dump, and the daemon starts afresh a window later. */
static void shed_memory(struct daemon *daemon)
{
    gated_finish(&daemon->gated);
    check_gated_endings(daemon);
    cases_close_all(&daemon->cases);
    gated_stop(&daemon->gated);
    closed_cases_clear(&daemon->closed);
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
    closed_cases_drop_dead_roots(&daemon->closed);
    cases_close_due(&daemon->cases);
    check_gated_endings(daemon);
    if (daemon->cases.list.count || gated_is_running(&daemon->gated))
        return MIN(daemon->next_census_ns, now_ns + CASE_CHECK_MS * MILLISECOND_NS);
    return daemon->next_census_ns;
}

void daemon_dump_all(struct daemon *daemon)
{
    const struct counted_process *process;

    cases_dump_all(&daemon->cases);
    for (size_t cursor = 0; (process = census_next(&daemon->census, &cursor));) {
        if (process->has_gate)
            dump_gated(daemon, (uint32_t)process->pid);
    }
}

struct profile *daemon_profile(struct daemon *daemon)
{
    struct profile *profile = profile_create();

    closed_cases_append(&daemon->closed, profile);
    cases_append(&daemon->cases, profile);
    gated_append(&daemon->gated, profile);
    if (!profile->processes.count)
        vector_push(&profile->notes,
                    string_format("nothing is being traced: %s watched, and none keeps growing",
                                  format_counted(daemon->watched, "process").text));
    profile_set_duration(profile, clock_now_ns() - daemon->start_ns);
    return profile;
}

void daemon_add_metrics(struct daemon *daemon, struct metric_table *table)
{
    static const struct metric watched = {"watched_processes",
                                          "Processes whose resident memory is being watched."};
    static const struct metric cases = {"cases_total",
                                        "Times that a process was traced because it kept growing."};

    metric_add(table, &watched, NULL, (double)daemon->watched);
    metric_add(table, &cases, NULL, (double)daemon->cases.ever_opened);
    closed_cases_add_metrics(&daemon->closed, table);
}

struct daemon *daemon_create(const struct daemon_options *options)
{
    struct daemon *daemon = memory_zeroed(1, sizeof(*daemon));

    daemon->options = *options;
    daemon->start_ns = clock_now_ns();
    gated_init(&daemon->gated, &daemon->options, daemon->start_ns);
    closed_cases_init(&daemon->closed);
    cases_init(&daemon->cases, &daemon->options, daemon->start_ns, &daemon->gated, &daemon->closed);
    daemon_step(daemon);
    options->say("watching %s; dumps go to %s", format_counted(daemon->watched, "process").text,
                 options->folder->path);
    return daemon;
}

struct profile *daemon_finish(struct daemon *daemon)
{
    cases_close_all(&daemon->cases);
    return daemon_profile(daemon);
}

void daemon_destroy(struct daemon *daemon)
{
    if (!daemon)
        return;
    cases_close_all(&daemon->cases);
    check_gated_endings(daemon);
    gated_stop(&daemon->gated);
    closed_cases_clear(&daemon->closed);
    cases_free(&daemon->cases);
    census_free(&daemon->census);
    free(daemon);
}
