#include "capture/capture.h"

#include <sys/param.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "base/units.h"
#include "capture/admission.h"
#include "capture/handover.h"
#include "capture/offspring.h"
#include "capture/overhead.h"
#include "capture/residence.h"
#include "capture/stragglers.h"
#include "capture/supervision.h"
#include "capture/wakeups.h"

enum {
    FIRST_PERIOD_MS = 20,
    LAST_PERIOD_MS = 150,
    PERIODS_PER_RUN = 128,
};

struct capture {
    struct recording recording;
    struct roster roster;
    struct probing probing;
    struct discovery discovery;
    struct lifecycle lifecycle;
    struct admission admission;
    struct offspring offspring;
    struct scanning scanning;
    struct supervision supervision;
    struct stragglers stragglers;
    struct wakeups wakeups;
    uint64_t next_sample_ns;
    bool is_handing_over;
};

static void connect_parts(struct capture *capture)
{
    capture->roster.recording = &capture->recording;
    capture->lifecycle.recording = &capture->recording;
    capture->lifecycle.roster = &capture->roster;
    capture->lifecycle.probing = &capture->probing;
    capture->lifecycle.discovery = &capture->discovery;
    capture->admission.lifecycle = &capture->lifecycle;
    capture->offspring.admission = &capture->admission;
    capture->scanning.lifecycle = &capture->lifecycle;
    capture->supervision.lifecycle = &capture->lifecycle;
    capture->supervision.scanning = &capture->scanning;
}

struct capture *capture_create(const struct capture_options *options, source_opener *open_source,
                               const struct capture_sink *sink, struct error *error)
{
    struct capture *capture = memory_zeroed(1, sizeof(*capture));
    struct source_host host = lifecycle_host(&capture->lifecycle);
    struct source_options wanted = {.stacks = &capture->probing.stacks,
                                    .buffer_bytes = options->ring_size,
                                    .follow = options->follow,
                                    .launches = options->launches,
                                    .expects_crowds = options->selection || options->expects_crowds,
                                    .awaited_calls = options->awaited_calls,
                                    .sample_interval = options->sample_interval,
                                    .seed = options->seed};
    struct source *source = open_source(&wanted, &host, error);

    if (!source) {
        free(capture);
        return NULL;
    }
    connect_parts(capture);
    capture->recording =
        (struct recording){*options, *sink, source, host, .origin_ns = clock_now_ns()};
    capture->supervision.supervisor.holds = source->holds;
    probing_begin(&capture->probing, options);
    if (wakeups_open(&capture->wakeups, source, error)) {
        capture->recording.bell = capture->wakeups.requests;
        return capture;
    }
    capture_destroy(capture);
    return NULL;
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    capture->recording.source->operations->close(capture->recording.source);
    wakeups_close(&capture->wakeups);
    offspring_free(&capture->offspring);
    admission_free(&capture->admission);
    lifecycle_free(&capture->lifecycle);
    discovery_free(&capture->discovery);
    roster_free(&capture->roster);
    probing_free(&capture->probing);
    string_list_free(&capture->recording.notices);
    vector_free(&capture->recording.gated);
    free(capture);
}

bool capture_launch(struct capture *capture, struct launch *launch, struct error *error)
{
    struct source *source = capture->recording.source;

    capture->supervision.supervisor.launch = launch;
    capture->stragglers.command_pid = launch->pid;
    source->operations->watch_signals(source, launch->pid);
    if (!admission_watch(&capture->admission, launch->pid, error) ||
        !supervisor_seize(&capture->supervision.supervisor, error))
        return false;
    capture->recording.role = ROLE_SUPERVISOR;
    launch_release(launch);
    return true;
}

bool capture_attach(struct capture *capture, uint32_t pid, struct error *error)
{
    return admission_attach(&capture->admission, pid, error);
}

void capture_attach_children(struct capture *capture, uint32_t pid)
{
    offspring_list(&capture->offspring, pid);
}

void capture_offer(struct capture *capture, uint32_t pid)
{
    vector_push(&capture->admission.offered, pid);
}

const skipped_list *capture_skipped(const struct capture *capture)
{
    return &capture->roster.skipped;
}

const string_list *capture_unchosen(const struct capture *capture)
{
    return &capture->roster.unchosen;
}

void capture_forget(struct capture *capture, const struct process_facts *facts)
{
    roster_forget(&capture->roster, facts);
}

idle_objects capture_find_idle_objects(struct capture *capture)
{
    return idle_objects_find(&capture->roster, &capture->probing.objects);
}

void capture_release_objects(struct capture *capture, const idle_objects *idle)
{
    idle_objects_release(&capture->roster, &capture->probing.objects, idle);
}

/* Waking up is dear in a virtual machine, so the timer slows as the timeline gets coarser. */
static uint64_t period_ms(const struct capture *capture)
{
    uint64_t share_ms = capture_elapsed_ns(capture) / MILLISECOND_NS / PERIODS_PER_RUN;

    return MIN(MAX(share_ms, FIRST_PERIOD_MS), LAST_PERIOD_MS);
}

static void wait_for_work(struct capture *capture)
{
    uint64_t longest_ms = period_ms(capture);

    if (capture->recording.options.selection)
        longest_ms = MIN(longest_ms, DISCOVERY_TURN_MS);
    if (capture->is_handing_over || capture->supervision.has_waiters ||
        capture->lifecycle.has_doubts)
        longest_ms = 1;
    wakeups_wait(&capture->wakeups, &capture->recording, longest_ms);
}

static void sample_processes(struct capture *capture, enum look_occasion occasion)
{
    struct process *process;

    for (size_t cursor = 0; (process = roster_next(&capture->roster, &cursor));) {
        residence_sample(process);
        residence_offer_look(process, occasion);
    }
    lifecycle_find_lost_exits(&capture->lifecycle);

    /*
     * With many processes the samples come less often, so that reading /proc stays a small share.
     */
    uint64_t usual_ms = period_ms(capture);
    uint64_t crowded_ms = 2 * (uint64_t)roster_count(&capture->roster);
    capture->next_sample_ns = clock_now_ns() + MAX(usual_ms, crowded_ms) * MILLISECOND_NS;
}

static void review_processes(struct capture *capture)
{
    struct process *process;
    struct error noted;

    for (size_t cursor = 0; (process = roster_next(&capture->roster, &cursor));)
        probing_review(&capture->probing, process, 0, &noted);
}

bool capture_step(struct capture *capture, struct error *error)
{
    struct recording *recording = &capture->recording;
    bool has_children = offspring_step(&capture->offspring);
    bool has_offers =
        has_children || (recording->options.takes_offers && admission_step(&capture->admission));

    if (!recording->is_announced && !has_children && admission_is_ready(&capture->admission))
        recording_announce(recording);
    if (!has_offers && !capture->lifecycle.is_behind)
        wait_for_work(capture);
    lifecycle_drain(&capture->lifecycle, false);
    scanning_serve_exiting(&capture->scanning);
    if (supervision_serve(&capture->supervision))
        capture_wake(capture);
    capture->is_handing_over = handover_step(&capture->lifecycle);
    if (clock_now_ns() >= capture->next_sample_ns) {
        budget_measure();
        sample_processes(capture, LOOK_IN_PASSING);
        review_processes(capture);
        overhead_check(&capture->lifecycle);
        stragglers_check(&capture->stragglers, &capture->roster);
        recording->source->operations->tidy(recording->source, recording->is_closing);
    }
    recording_pass_on_notices(recording);
    if (capture->lifecycle.has_failed)
        *error = capture->lifecycle.failure;
    return !capture->lifecycle.has_failed;
}

static void catch_up(struct capture *capture, enum look_occasion occasion)
{
    struct source *source = capture->recording.source;
    struct process *process;

    source->operations->tidy(source, false);
    lifecycle_drain(&capture->lifecycle, true);
    sample_processes(capture, occasion);
    for (size_t cursor = 0; (process = roster_next(&capture->roster, &cursor));)
        process_count_drops(process);
}

void capture_catch_up(struct capture *capture)
{
    catch_up(capture, LOOK_FOR_SNAPSHOT);
}

void capture_scan(struct capture *capture, bool is_final)
{
    struct scan_round round = {
        is_final, interruptions_so_far(capture->recording.options.interruptions), NULL};
    number_list pids = roster_list_pids(&capture->roster);

    /* A child that is forked from here on would inherit a ledger that has given up its blocks. */
    capture->recording.is_closing |= is_final;
    VECTOR_FOR_EACH(pid, &pids) {
        struct scan_attempt attempt = {0};

        while (scanning_in_round(&capture->scanning, *pid, &round, &attempt)) {
            supervision_serve_waiting(&capture->supervision);
            clock_sleep_ns((uint64_t)attempt.tries * MILLISECOND_NS);
        }
        supervision_serve_waiting(&capture->supervision);
    }
    pause_guard_close(round.guard);
    vector_free(&pids);
}

void capture_stop_at_match(struct capture *capture, uint32_t tid)
{
    capture->recording.match_tid = capture->recording.match_tid ?: tid;
}

bool capture_is_at_match(const struct capture *capture)
{
    return capture->supervision.is_at_match;
}

bool capture_has_run_out(const struct capture *capture)
{
    return capture->lifecycle.has_run_out;
}

size_t capture_process_count(const struct capture *capture)
{
    return roster_count(&capture->roster);
}

bool capture_has_work(const struct capture *capture)
{
    return roster_count(&capture->roster) &&
           !(capture->recording.options.ends_with_command &&
             stragglers_are_all_that_is_left(&capture->stragglers, &capture->roster));
}

void capture_finish(struct capture *capture)
{
    struct source *source = capture->recording.source;
    struct process *process;

    /* The processes fall silent first, so that their events have an end. */
    for (size_t cursor = 0; (process = roster_next(&capture->roster, &cursor));) {
        if (process->state == PROCESS_TRACED)
            process_silence(process);
    }
    capture->recording.is_closing = true;
    catch_up(capture, LOOK_AT_FINISH);
    supervision_serve_last(&capture->supervision);
    for (size_t cursor = 0; (process = roster_next(&capture->roster, &cursor));)
        process_detach(process);
    source->operations->tidy(source, true);
    supervision_leave_at_match(&capture->supervision);
    recording_pass_on_notices(&capture->recording);
}

uint64_t capture_elapsed_ns(const struct capture *capture)
{
    return recording_elapsed_ns(&capture->recording);
}

const struct stack_store *capture_stacks(const struct capture *capture)
{
    return &capture->probing.stacks;
}

void capture_describe_limits(const struct capture *capture, string_list *notes)
{
    struct source *source = capture->recording.source;
    uint32_t lost = source->operations->figures(source).lost_lifecycle_events;

    probing_describe_missing_functions(&capture->probing, notes);
    if (shortage_has_occurred())
        vector_push(notes, string_copy("some files were not read, since " SHORTAGE_WORDS));
    probing_describe_limits(&capture->probing, notes);
    roster_describe_limits(&capture->roster, notes);
    if (lost)
        vector_push(notes,
                    string_format("%s forks, execs or exits were lost; try a larger --ring-size",
                                  format_count(lost).text));
}

void capture_wake(struct capture *capture)
{
    wakeups_request(&capture->wakeups);
}

void capture_wait_unprobed(struct capture *capture)
{
    capture->recording.source->operations->wait_until_detached(capture->recording.source);
}

uint64_t capture_command_signalled_ns(const struct capture *capture, int signal)
{
    return capture->recording.source->operations->signalled_ns(capture->recording.source, signal);
}
