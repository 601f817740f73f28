/* From a process that keeps growing to its dump, and a line in the log that names the site. */
#include <poll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/target.h"
#include "daemon/state.h"
#include "proc/procfs.h"
#include "profile/append.h"
#include "report/words.h"

enum {
    MAX_CLOSED_CASES = 8,
    FIRST_REST_WINDOWS = 10,
    MAX_REST_DOUBLINGS = 8,
    NAMED_SITES = 3,
};

static size_t count_tracers(const struct daemon *daemon)
{
    size_t count = 0;

    VECTOR_FOR_EACH(open, &daemon->open_cases)
        count += open->own.tracer != NULL;
    return count;
}

static void free_pids(pid_list *pids)
{
    vector_free(pids);
    free(pids);
}

void cases_open(struct daemon *daemon, struct resident *resident)
{
    const struct daemon_options *options = &daemon->options;
    struct open_case open = {.pid = (uint32_t)resident->pid};
    bool is_sampled = resident->has_gate && daemon->gated.tracer;
    AUTO_FREE char *comm = proc_read_comm(open.pid);
    struct error error;

    if (!comm || (!is_sampled && count_tracers(daemon) == DAEMON_MAX_CASE_TRACERS))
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
    if (!is_sampled && (!target_check_pid(open.pid, &error) ||
                        !daemon_start_tracer(daemon, open.pids, &open.own, &error))) {
        options->say("%s, and is skipped: %s", news, error.message);
        free_pids(open.pids);
        return;
    }
    options->say("%s; %s for %s", news, is_sampled ? "following its samples" : "tracing it",
                 format_duration(options->window_ns).text);
    open.end_ns = clock_now_ns() + options->window_ns;
    pthread_mutex_lock(&daemon->lock);
    vector_push(&daemon->open_cases, open);
    daemon->case_count++;
    pthread_mutex_unlock(&daemon->lock);
}

static void say_sites(const struct daemon *daemon, const struct profile *profile, const char *name,
                      struct closed_case *closed)
{
    struct folding *folding = folding_create(profile, daemon->options.folding);
    struct ranking_request request = {profile, vector_last(&profile->processes), STORAGE_OWN,
                                      SORT_GROWTH, GROUP_LINE};
    struct ranking ranking = ranking_create(folding, &request);
    const char *about = profile->sample_interval ? "about " : "";

    for (size_t i = 0; i < ranking.groups.count && i < NAMED_SITES; i++) {
        const struct site_group *group = &ranking.groups.items[i];
        AUTO_FREE char *site = folding_describe_site(folding, &group->heaviest->stack);
        AUTO_FREE char *lost = string_format(", of which %s is lost",
                                             format_size(scan_leaked_bytes(&group->scan)).text);

        daemon->options.say("%s grows by %s%s/s at %s, which holds %s%s", name, about,
                            format_size(group->growth.bytes_per_second).text, site,
                            format_size(group->figures.tally.live_bytes).text,
                            profile_process_knows_lost(request.process) ? lost : "");
        if (i == 0) {
            closed->suspect = string_copy(site);
            closed->bytes_per_second = group->growth.bytes_per_second;
        }
    }
    if (!ranking.groups.count) {
        ranking_free(&ranking);
        request.key = SORT_LIVE;
        ranking = ranking_create(folding, &request);

        AUTO_FREE char *site =
            ranking.groups.count
                ? folding_describe_site(folding, &ranking.groups.items[0].heaviest->stack)
                : NULL;

        if (site)
            daemon->options.say(
                "%s has no site that is known to keep growing; the largest is %s, with %s%s", name,
                site, about, format_size(ranking.groups.items[0].weight).text);
        else
            daemon->options.say("%s holds nothing that was traced", name);
    }
    ranking_free(&ranking);
    folding_destroy(folding);
}

static void free_closed(struct closed_case *closed)
{
    profile_destroy(closed->profile);
    cleanup_descriptor(&closed->process);
    free(closed->suspect);
}

void cases_forget_closed(struct daemon *daemon)
{
    pthread_mutex_lock(&daemon->lock);
    VECTOR_FOR_EACH(closed, &daemon->closed_cases)
        free_closed(closed);
    vector_free(&daemon->closed_cases);
    pthread_mutex_unlock(&daemon->lock);
}

/* A pid's newer case takes the place of its older one. */
static void keep_closed(struct daemon *daemon, struct closed_case closed)
{
    uint32_t pid = vector_last(&closed.profile->processes)->facts.pid;
    size_t kept = 0;

    pthread_mutex_lock(&daemon->lock);
    VECTOR_FOR_EACH(older, &daemon->closed_cases) {
        if (vector_last(&older->profile->processes)->facts.pid == pid ||
            (older == daemon->closed_cases.items && daemon->closed_cases.count == MAX_CLOSED_CASES))
            free_closed(older);
        else
            daemon->closed_cases.items[kept++] = *older;
    }
    daemon->closed_cases.count = kept;
    vector_push(&daemon->closed_cases, closed);
    pthread_mutex_unlock(&daemon->lock);
}

static char *describe(const struct process_facts *facts)
{
    const char *owner = process_owner(facts);

    return string_format("%s (pid %u%s%s)", facts->comm, facts->pid, owner ? ", " : "",
                         owner ?: "");
}

void cases_conclude(struct daemon *daemon, struct profile *profile, uint64_t shift_ns, bool keep)
{
    struct closed_case closed = {.process = -1};
    struct error error;

    if (!profile || !profile->processes.count) {
        profile_destroy(profile);
        return;
    }

    const struct profile_process *process = vector_last(&profile->processes);
    const struct process_facts *facts = &process->facts;
    AUTO_FREE char *name = describe(facts);
    AUTO_FREE char *path = dump_folder_write(daemon->options.folder, profile, &error);

    if (facts->ending != ENDING_NONE)
        daemon->options.say("%s has ended: %s", name, words_for_ending(facts).text);
    if (process->figures.dropped_events)
        daemon->options.say("%s: events were dropped, so its figures are uncertain", name);
    VECTOR_FOR_EACH(note, &facts->notes)
        daemon->options.say("%s: %s", name, *note);
    say_sites(daemon, profile, name, &closed);
    daemon->options.say("%s%s", path ? "wrote " : "", path ?: error.message);
    if (keep) {
        closed.profile = profile_create();
        closed.process =
            facts->ending == ENDING_NONE ? (int)syscall(SYS_pidfd_open, facts->pid, 0) : -1;
        profile_append(closed.profile, profile, shift_ns);
        vector_last(&closed.profile->processes)->facts.was_let_go |= facts->ending == ENDING_NONE;
        keep_closed(daemon, closed);
    } else {
        free_closed(&closed);
    }
    profile_destroy(profile);
}

static void close_case(struct daemon *daemon, struct open_case *open)
{
    struct open_case closing = *open;
    struct profile *profile = NULL;
    struct error error;

    if (!closing.own.tracer)
        profile = gated_profile(daemon, closing.pid);
    else if (tracer_finish(closing.own.tracer, &error))
        profile = tracer_profile(closing.own.tracer, false);
    else
        daemon->options.say("pid %u is skipped: %s", closing.pid, error.message);
    pthread_mutex_lock(&daemon->lock);
    vector_remove(&daemon->open_cases, open);
    pthread_mutex_unlock(&daemon->lock);

    cases_conclude(daemon, profile, closing.own.shift_ns, closing.own.tracer != NULL);
    daemon_end_tracer(closing.own.tracer);
    free_pids(closing.pids);
}

bool closed_case_has_ended(const struct closed_case *closed)
{
    return closed->process < 0 || poll(&(struct pollfd){closed->process, POLLIN, 0}, 1, 0) > 0;
}

/* A case is kept for the page and the metrics, and must not keep a dead container mounted. */
static void drop_dead_roots(struct daemon *daemon)
{
    VECTOR_FOR_EACH(closed, &daemon->closed_cases) {
        VECTOR_FOR_EACH(process, &closed->profile->processes) {
            const struct file_view **files = &process->facts.files;

            if (!*files || !file_view_is_foreign(*files) || !closed_case_has_ended(closed))
                continue;
            pthread_mutex_lock(&daemon->lock);
            file_view_replace(files, NULL);
            pthread_mutex_unlock(&daemon->lock);
        }
    }
}

void cases_close_due(struct daemon *daemon, bool all)
{
    drop_dead_roots(daemon);
    for (size_t i = daemon->open_cases.count; i-- > 0;) {
        struct open_case *open = &daemon->open_cases.items[i];
        struct pollfd over = {open->own.tracer ? tracer_descriptor(open->own.tracer) : -1, POLLIN,
                              0};

        if (all || clock_now_ns() >= open->end_ns || poll(&over, 1, 0) > 0)
            close_case(daemon, open);
    }
}

bool cases_close_pid(struct daemon *daemon, uint32_t pid)
{
    VECTOR_FOR_EACH(open, &daemon->open_cases) {
        if (open->pid == pid && !open->own.tracer) {
            close_case(daemon, open);
            return true;
        }
    }
    return false;
}
