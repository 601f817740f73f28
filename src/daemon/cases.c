#include "daemon/cases.h"

#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"
#include "capture/target.h"
#include "daemon/patience.h"
#include "proc/procfs.h"

/* After a case, a process is left alone for some windows. Each further case doubles that. */
enum {
    FIRST_REST_WINDOWS = 10,
    MAX_REST_DOUBLINGS = 8,
};

enum stage {
    STAGE_CARRIED, /* it follows the samples of the shared tracer */
    STAGE_EXACT,
    STAGE_TRIAL,
    STAGE_SAMPLED,
    STAGE_PROLONGED,
};

struct open_case {
    uint32_t pid;
    enum stage stage;
    pid_list *pids;            /* The tracer points to it, so it must not move with the case. */
    struct shifted_tracer own; /* A gated process has none. */
    uint64_t end_ns;
    double growth; /* in bytes a second, when the case was opened */
    struct patience patience;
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

static bool has_free_tracer(const struct cases *cases, bool samples)
{
    size_t count = 0;

    VECTOR_FOR_EACH(open, &cases->list)
        count += samples ? open->stage >= STAGE_TRIAL : open->stage == STAGE_EXACT;
    return count < DAEMON_MAX_CASE_TRACERS;
}

static void free_pids(pid_list *pids)
{
    vector_free(pids);
    free(pids);
}

/* An interval of 0 is for the exact stage. */
static bool start_tracer(const struct cases *cases, const struct open_case *open, uint64_t interval,
                         struct shifted_tracer *started, struct error *error)
{
    struct tracer_options options = cases->options->tracer;

    options.pids = open->pids;
    options.capture.takes_offers = false;
    options.capture.sample_interval = interval;
    options.capture.scans &= !interval;
    /* Sampling inside BPF would cost nearly what has just been too much. */
    if (interval)
        options.capture.via = VIA_GATE;
    return target_check_pid(open->pid, error) &&
           shifted_tracer_start(started, &options, cases->daemon_start_ns, error);
}

/* The pages of files come and go, and are no growth. */
static uint64_t read_data_bytes(uint32_t pid)
{
    struct proc_status status;

    return proc_read_status(pid, &status) ? proc_memory_data(&status.memory) : 0;
}

static void begin_stage(const struct cases *cases, struct open_case *open, enum stage stage)
{
    open->stage = stage;
    open->end_ns = clock_now_ns() + (stage == STAGE_TRIAL ? PATIENCE_TRIAL_MS * MILLISECOND_NS
                                                          : cases->options->window_ns);
    open->patience.start_bytes = open->patience.highest_bytes = read_data_bytes(open->pid);
}

static void rest(const struct cases *cases, struct counted_process *process)
{
    process->next_case_ns =
        clock_now_ns() + cases->options->window_ns *
                             (FIRST_REST_WINDOWS << MIN(process->cases - 1, MAX_REST_DOUBLINGS));
}

static void open_case(struct cases *cases, struct counted_process *process)
{
    const struct daemon_options *options = cases->options;
    const struct capture_options *capture = &options->tracer.capture;
    uint64_t span_ns = process->gain.samples * options->interval_ns;
    enum stage stage = process->has_gate && gated_is_running(cases->gated) ? STAGE_CARRIED
                       : capture->via == VIA_GATE                          ? STAGE_TRIAL
                                                                           : STAGE_EXACT;
    struct open_case open = {(uint32_t)process->pid,
                             .growth = (double)process->gain.bytes * SECOND_NS / (double)span_ns,
                             .patience.quiet_span_ns = MAX(span_ns, options->window_ns)};
    AUTO_FREE char *comm = proc_read_comm(open.pid);
    struct error error;

    if (!comm || (stage != STAGE_CARRIED && !has_free_tracer(cases, stage == STAGE_TRIAL)))
        return;

    AUTO_FREE char *news = string_format("%s (pid %u) has grown by %s%s in %s", comm, open.pid,
                                         format_size(process->gain.bytes).text,
                                         process->gains_shared ? " of shared memory" : "",
                                         format_duration(span_ns).text);

    process->cases++;
    rest(cases, process);
    open.pids = memory_zeroed(1, sizeof(*open.pids));
    vector_push(open.pids, open.pid);
    if (stage != STAGE_CARRIED &&
        !start_tracer(cases, &open, stage == STAGE_TRIAL ? capture->sample_interval : 0, &open.own,
                      &error)) {
        options->say("%s, and is skipped: %s", news, error.message);
        free_pids(open.pids);
        return;
    }
    options->say("%s; %s for %s", news,
                 stage == STAGE_CARRIED ? "following its samples" : "tracing it",
                 format_duration(options->window_ns).text);
    begin_stage(cases, &open, stage);
    pthread_mutex_lock(&cases->lock);
    vector_push(&cases->list, open);
    cases->ever_opened++;
    pthread_mutex_unlock(&cases->lock);
}

void cases_consider(struct cases *cases, struct counted_process *process)
{
    VECTOR_FOR_EACH(open, &cases->list) {
        if (open->pid == process->pid) {
            process->cases += !process->cases;
            rest(cases, process);
            return;
        }
    }
    if (process->gain.bytes && clock_now_ns() >= process->next_case_ns)
        open_case(cases, process);
}

/* The tracer before stays if the new one does not start, so that the case has something to show. */
static bool sample_anew(struct cases *cases, struct open_case *open, uint64_t interval,
                        struct error *error)
{
    struct shifted_tracer before = open->own;
    struct shifted_tracer started;

    if (!tracer_finish(before.tracer, error))
        return false;
    tracer_wait_unprobed(before.tracer);
    if (!start_tracer(cases, open, interval, &started, error))
        return false;
    pthread_mutex_lock(&cases->lock);
    open->own = started;
    pthread_mutex_unlock(&cases->lock);
    shifted_tracer_end(before);
    return true;
}

static bool turn_to_gate(struct cases *cases, struct open_case *open,
                         const struct process_facts *facts)
{
    const struct daemon_options *options = cases->options;
    struct error error;

    if (!facts->was_too_costly || options->tracer.capture.via == VIA_UPROBES)
        return false;
    error_set(&error, "%d other processes are being sampled", DAEMON_MAX_CASE_TRACERS);
    if (!has_free_tracer(cases, true) ||
        !sample_anew(cases, open, options->tracer.capture.sample_interval, &error)) {
        options->say("%s (pid %u) is too busy for uprobes, and is not sampled: %s", facts->comm,
                     facts->pid, error.message);
        return false;
    }
    options->say("%s (pid %u) is too busy for uprobes; sampling it through a spliced gate",
                 facts->comm, facts->pid);
    begin_stage(cases, open, STAGE_TRIAL);
    return true;
}

static bool end_trial(struct cases *cases, struct open_case *open, const struct profile *profile)
{
    uint64_t interval = patience_choose_interval(cases->options, profile, open->growth);
    struct error ignored;

    if (interval < profile->sample_interval && !sample_anew(cases, open, interval, &ignored))
        return false;
    begin_stage(cases, open, STAGE_SAMPLED);
    return true;
}

/* Each look is a chance of a false verdict, so they grow rarer. */
static bool prolong(struct cases *cases, struct open_case *open, const struct profile *profile)
{
    const struct daemon_options *options = cases->options;

    if (!patience_lasts(&open->patience, options, profile, read_data_bytes(open->pid)))
        return false;
    if (open->stage != STAGE_PROLONGED)
        options->say("%s (pid %u) has too few samples for a verdict, at one in %s; sampling on",
                     vector_last(&profile->processes)->facts.comm, open->pid,
                     format_size(profile->sample_interval).text);
    open->stage = STAGE_PROLONGED;
    open->end_ns = clock_now_ns() + MAX(options->window_ns / 2, profile->duration_ns / 4);
    return true;
}

/* For a case that is due. Returns whether it goes on. */
static bool advance(struct cases *cases, struct open_case *open, bool is_over)
{
    struct profile *profile = open->own.tracer && is_over == (open->stage == STAGE_EXACT)
                                  ? tracer_profile(open->own.tracer, false)
                                  : NULL;
    bool goes_on = profile && profile->processes.count &&
                   (open->stage == STAGE_EXACT
                        ? turn_to_gate(cases, open, &vector_last(&profile->processes)->facts)
                    : open->stage == STAGE_TRIAL ? end_trial(cases, open, profile)
                                                 : prolong(cases, open, profile));

    profile_destroy(profile);
    return goes_on;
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
        bool is_over = poll(&over, 1, 0) > 0;

        if ((is_over || clock_now_ns() >= open->end_ns) && !advance(cases, open, is_over))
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
