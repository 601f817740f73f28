#include "capture/capture.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "base/units.h"
#include "capture/state.h"
#include "proc/procfs.h"
#include "source/uprobes/machine.h"
#include "source/uprobes/trap_cost.h"

enum {
    FIRST_TICK_MS = 20,
    LAST_TICK_MS = 150,
    TICKS_PER_RUN = 128,
    MAX_READY_DELAY_MS = 500,
};

/* Edge-triggered, or the ring would wake us for each record instead of when BPF asks. */
static bool poll_on(struct capture *capture, int descriptor)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET, .data.fd = descriptor};

    return epoll_ctl(capture->poller, EPOLL_CTL_ADD, descriptor, &interest) == 0;
}

static bool set_up(struct capture *capture, struct error *error)
{
    const struct capture_options *options = &capture->options;
    sigset_t child_signal;

    capture->programs = programs_load(
        &(struct programs_options){
            .ring_size = options->ring_size,
            .multi_links = machine_has_multi_links(),
            .follow = options->follow,
            .can_hold = options->launches,
            .awaited_types = halting_awaited_types(options),
            .sample_interval = options->sample_interval,
        },
        error);
    if (!capture->programs ||
        !ring_open(&capture->ring, capture->programs->ring_descriptor, options->ring_size, error))
        return false;

    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    capture->poller = epoll_create1(EPOLL_CLOEXEC);
    capture->waker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    capture->child_signals = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK);
    if (capture->child_signals < 0 || !poll_on(capture, capture->programs->ring_descriptor) ||
        !poll_on(capture, capture->waker) || !poll_on(capture, capture->child_signals))
        return error_set(error, "cannot set up the event loop: %s; raise `ulimit -n`",
                         strerror(errno));
    capture->supervisor.programs = capture->programs;
    if (options->selection)
        sharing_begin(capture);
    trap_cost_measure(capture->programs, capture->closer);
    capture->origin_ns = clock_now_ns();
    return true;
}

struct capture *capture_create(const struct capture_options *options,
                               const struct capture_sink *sink, struct error *error)
{
    struct capture *capture = memory_zeroed(1, sizeof(*capture));

    capture->options = *options;
    capture->sink = *sink;
    capture->policy =
        (struct probe_policy){.custom = options->custom,
                              .sampling = options->sample_interval != 0,
                              .exits_at_returns = options->awaited_calls & AWAIT_ALLOCATIONS,
                              .is_tracer = options->launches && options->keep_ptrace,
                              .scans = options->scans,
                              .seizes_at_exit = options->seizes_at_exit};
    capture->objects.policy = &capture->policy;
    capture->closer = link_closer_create();
    capture->poller = capture->waker = capture->child_signals = capture->sharing.tracefs = -1;
    if (set_up(capture, error))
        return capture;
    capture_destroy(capture);
    return NULL;
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    link_closer_destroy(capture->closer);
    sharing_wait(&capture->sharing);
    cleanup_descriptor(&capture->sharing.tracefs);
    lifecycle_free(capture);
    discovery_free(&capture->discovery);
    VECTOR_FOR_EACH(facts, &capture->facts) {
        process_facts_free(*facts);
        free(*facts);
    }
    vector_free(&capture->facts);
    upkeep_free(capture);
    string_list_free(&capture->custom_found);
    string_list_free(&capture->notices);
    vector_free(&capture->exiting);
    unwinder_free(&capture->unwinder);
    vector_free(&capture->annotations);
    stack_store_free(&capture->stacks);
    object_store_free(&capture->objects);
    cleanup_descriptor(&capture->poller);
    cleanup_descriptor(&capture->waker);
    cleanup_descriptor(&capture->child_signals);
    ring_close(&capture->ring);
    programs_destroy(capture->programs);
    free(capture);
}

static struct process *watch(struct capture *capture, uint32_t pid, struct error *error)
{
    struct proc_status status;

    /* In this order, an exit is either seen here or reported by BPF. */
    if (!programs_watch(capture->programs, pid) || !proc_read_status(pid, &status)) {
        if (shortage_count())
            error_set(error, SHORTAGE_WORDS);
        else
            error_set(error,
                      "process %u ended before it could be traced; give the pid of a running one",
                      pid);
        return NULL;
    }
    return lifecycle_add(capture, pid, status.parent_pid);
}

bool capture_launch(struct capture *capture, struct launch *launch, struct error *error)
{
    capture->supervisor.launch = launch;
    capture->programs->shared->command_pid = launch->pid;
    if (!watch(capture, launch->pid, error) || !supervisor_seize(&capture->supervisor, error))
        return false;
    capture->ptracing = true;
    launch_release(launch);
    return true;
}

bool capture_attach(struct capture *capture, uint32_t pid, struct error *error)
{
    struct process *process = watch(capture, pid, error);
    uint64_t now = clock_now_ns();

    if (!process)
        return false;
    capture->has_seized = capture->options.awaited_calls != 0;
    if ((capture->has_seized && !supervisor_seize_running(pid, error)) ||
        !process_trace(capture, process, &(struct process_origin){.time_ns = now}, error))
        return error_prefix(error, "process %u: ", pid);
    capture->ready_ns =
        MAX(MAX(capture->ready_ns, now),
            MIN(process->unsettled_until_ns, now + MAX_READY_DELAY_MS * MILLISECOND_NS));
    return true;
}

void capture_forget(struct capture *capture, const struct process_facts *facts)
{
    VECTOR_FOR_EACH(each, &capture->facts) {
        if (*each == facts) {
            process_facts_free(*each);
            free(*each);
            vector_remove(&capture->facts, each);
            return;
        }
    }
}

/* Waking up is dear in a virtual machine, so the timer slows as the timeline gets coarser. */
static uint64_t tick_ms(const struct capture *capture)
{
    uint64_t share_ms = capture_elapsed_ns(capture) / MILLISECOND_NS / TICKS_PER_RUN;

    return MIN(MAX(share_ms, FIRST_TICK_MS), LAST_TICK_MS);
}

static void wait_for_work(struct capture *capture)
{
    volatile struct wire_shared *shared = capture->programs->shared;
    struct epoll_event ready[3];
    struct signalfd_siginfo signal;

    if (ring_mark(&capture->ring) - capture->ring.position > capture->programs->settings.wake_level)
        return;
    shared->reader_asleep = true;
    int count = epoll_wait(capture->poller, ready, ARRAY_LENGTH(ready),
                           (int)MIN(tick_ms(capture), discovery_tick_ms(capture)));
    shared->reader_asleep = false;
    for (int i = 0; i < count; i++) {
        while (ready[i].data.fd == capture->child_signals &&
               read(capture->child_signals, &signal, sizeof(signal)) > 0)
            continue;
    }
}

static void sample_processes(struct capture *capture)
{
    struct process *process;

    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));)
        process_sample_resident(capture, process);
    if (capture->programs->shared->lifecycle_drops)
        lifecycle_find_lost_exits(capture);

    uint64_t pause_ms = tick_ms(capture);
    capture->next_sample_ns =
        clock_now_ns() +
        MAX(pause_ms, 2 * (uint64_t)word_map_count(&capture->processes)) * MILLISECOND_NS;
}

static void pass_on_notices(struct capture *capture)
{
    if (!capture->announced)
        return;
    VECTOR_FOR_EACH(notice, &capture->notices)
        capture->sink.notice(capture->sink.context, *notice);
    string_list_free(&capture->notices);
}

bool capture_step(struct capture *capture, struct error *error)
{
    bool has_offers = capture->options.takes_offers && discovery_step(capture);
    uint64_t ready_ns =
        capture->options.takes_offers ? capture->discovery.ready_ns : capture->ready_ns;

    if (ready_ns && !capture->announced && clock_now_ns() >= ready_ns) {
        capture->announced = true;
        capture->sink.ready(capture->sink.context);
    }
    if (!has_offers)
        wait_for_work(capture);
    records_drain(capture, false);
    scanning_serve_exiting(capture);
    if (capture_is_tracer(capture) && stops_serve(capture))
        capture_wake(capture);
    if (clock_now_ns() >= capture->next_sample_ns) {
        budget_measure();
        sample_processes(capture);
        overhead_check(capture);
        sharing_tidy(capture);
    }
    pass_on_notices(capture);
    if (capture->failed)
        *error = capture->failure;
    return !capture->failed;
}

void capture_catch_up(struct capture *capture)
{
    struct process *process;

    records_drain(capture, true);
    sample_processes(capture);
    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));)
        process_count_drops(capture, process);
}

void capture_scan(struct capture *capture, bool is_final)
{
    struct scan_round round = {is_final, interruptions_so_far(capture->options.interruptions),
                               NULL};
    number_list pids = {0};
    struct process *process;

    /* A child that is forked from here on would inherit a ledger that has given up its blocks. */
    capture->stopped |= is_final;
    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));)
        vector_push(&pids, process->pid);
    VECTOR_FOR_EACH(pid, &pids) {
        for (struct scan_attempt attempt = {0}; scanning_pause(capture, *pid, &round, &attempt);) {
            stops_serve_waiting(capture);
            clock_sleep_ns((uint64_t)attempt.tries * MILLISECOND_NS);
        }
        stops_serve_waiting(capture);
    }
    pause_guard_close(round.guard);
    vector_free(&pids);
}

bool capture_has_run_out(const struct capture *capture)
{
    return capture->has_run_out;
}

size_t capture_process_count(const struct capture *capture)
{
    return word_map_count(&capture->processes);
}

void capture_stop(struct capture *capture)
{
    struct process *process;

    /* The probes fall silent first, so that the ring has an end. */
    for (size_t slot = 0; slot < WIRE_MAX_PROCESSES; slot++) {
        if (capture->slots[slot])
            process_silence(capture->slots[slot]);
    }
    capture->stopped = true;
    capture_catch_up(capture);
    stops_serve_last(capture);
    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));)
        process_unprobe(capture, process);
    sharing_tidy(capture);
    halting_let_go(capture);
    pass_on_notices(capture);
}

uint64_t capture_elapsed_ns(const struct capture *capture)
{
    return capture_relative_ns(capture, clock_now_ns());
}

const struct stack_store *capture_stacks(const struct capture *capture)
{
    return &capture->stacks;
}

static void describe_missing_functions(const struct capture *capture, string_list *notes)
{
    if (!capture->options.custom)
        return;
    VECTOR_FOR_EACH(each, &capture->options.custom->functions) {
        if (!each->optional && !string_list_has(&capture->custom_found, each->function.symbol))
            vector_push(notes, string_format("--allocator: no traced file defines %s; check the "
                                             "name with `nm`, and give C++ names mangled",
                                             each->function.symbol));
    }
}

void capture_describe_limits(const struct capture *capture, string_list *notes)
{
    uint32_t lifecycle_drops = capture->programs->shared->lifecycle_drops;

    describe_missing_functions(capture, notes);
    if (shortage_has_occurred())
        vector_push(notes, string_copy("some files were not read, since " SHORTAGE_WORDS));
    if (capture->objects.reached_limit)
        vector_push(notes,
                    string_format("reached the limit of %s files mapped at once; stacks are cut in "
                                  "further ones",
                                  format_count(OBJECT_STORE_LIMIT).text));
    if (capture->stacks.reached_frame_limit)
        vector_push(notes, string_format("reached the limit of %s distinct frames; stacks are cut "
                                         "at further ones",
                                         format_count(STACK_STORE_FRAME_LIMIT).text));
    if (capture->stacks.reached_stack_limit)
        vector_push(notes, string_format("reached the limit of %s of stacks; further ones are cut",
                                         format_size(STACK_STORE_BYTE_LIMIT).text));
    if (capture->skipped_processes)
        vector_push(notes,
                    string_format("reached the limit of %s processes; %s more were not traced",
                                  format_count(MAX_RECORDED_PROCESSES).text,
                                  format_count(capture->skipped_processes).text));
    if (capture->discovery.unlisted)
        vector_push(notes, string_format("the list of skipped processes is full, and leaves out %s",
                                         format_count(capture->discovery.unlisted).text));
    if (lifecycle_drops)
        vector_push(notes, string_format("%s forks, execs or exits were lost; try a larger "
                                         "--ring-size",
                                         format_count(lifecycle_drops).text));
}

void capture_wake(struct capture *capture)
{
    eventfd_write(capture->waker, 1);
}

void capture_wait_unprobed(struct capture *capture)
{
    link_closer_wait(capture->closer);
    sharing_wait(&capture->sharing);
}

uint64_t capture_command_signalled_ns(const struct capture *capture, int signal)
{
    return signal < WIRE_SIGNAL_COUNT ? capture->programs->shared->command_signalled_ns[signal] : 0;
}
