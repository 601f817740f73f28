#include "capture/process.h"

#include <sys/param.h>

#include "base/clock.h"
#include "source/gate/restoring.h"
#include "stack/python_codes.h"

enum {
    SETTLE_MS = 200,
    SETTLE_MS_PER_THREAD = 10,
};

void process_apply_settings(struct process *process)
{
    const struct capture_options *options = &process->recording->options;

    process->attachment->operations->configure(process->attachment, process->settings);
    if (process->gating.recorder)
        recorder_configure(
            process->gating.recorder,
            (struct recorder_wishes){process->settings.can_hold,
                                     options->seizes_at_exit && process->gating.is_alone});
}

struct waiter *process_find_waiter(const struct process *process, uint32_t tid)
{
    if (!process->gating.recorder)
        return NULL;
    VECTOR_FOR_EACH(waiter, &recorder_reader(process->gating.recorder)->waiters.list) {
        if (tid ? waiter->tid == tid : waiter->is_at_exit)
            return waiter;
    }
    return NULL;
}

struct attachment_status process_status(const struct process *process)
{
    struct attachment_status status = process->attachment->operations->status(process->attachment);

    if (process->gating.recorder) {
        status.cost_ns += recorder_cost_ns(process->gating.recorder);
        status.is_waiting_at_exit |=
            process_find_waiter(process, 0) && !process->scan.ending_call.is_among_threads;
    }
    return status;
}

struct probed_object *process_find_probed(const struct process *process,
                                          const struct object *object)
{
    VECTOR_FOR_EACH(probed, &process->probed) {
        if (probed->object == object)
            return probed;
    }
    return NULL;
}

void process_silence(struct process *process)
{
    process->attachment->operations->silence(process->attachment);
    if (process->gating.recorder)
        recorder_silence(process->gating.recorder);
}

struct gate_wish process_gate_wish(const struct process *process)
{
    const struct process_sampling *sampling = &process->sampling;

    return (struct gate_wish){sampling->interval, sampling->seed, sampling->inherits_samples};
}

bool process_check_splice(struct process *process, const struct splice *splice)
{
    enum splice_health health = splice_check(splice);

    if (health == SPLICE_BROKEN) {
        string_list_add_once(&process->facts->notes,
                             "a debugger or another tracer changed an instruction that led to the "
                             "gate, so calls were missed for a moment");
        process_send(process, (struct event){.kind = EVENT_DROPPED, .size = 1});
    }
    return health == SPLICE_WHOLE;
}

void process_warn(struct process *process, enum notice_topic topic, const char *predicate)
{
    AUTO_FREE char *note = string_format("it %s", predicate);
    AUTO_FREE char *comm =
        process->facts ? string_copy(process->facts->comm) : proc_read_comm(process->pid);

    if (process->facts)
        string_list_add_once(&process->facts->notes, note);
    recording_notice_once(process->recording, topic,
                          string_format("%s (pid %u) %s", comm ?: "?", process->pid, predicate));
}

void process_check_recorder(struct process *process, bool is_thorough)
{
    struct process_gating *gating = &process->gating;
    unsigned news = recorder_check(gating->recorder, is_thorough);
    struct proc_status status;

    if (news & RECORDER_WAS_OVERWRITTEN) {
        string_list_add_once(&process->facts->notes,
                             "it has written over the gate's buffer, so some calls were lost");
        process_allow_to_settle(process);
    }
    if ((news & RECORDER_IS_CONFINED) && !gating->cannot_ring)
        string_list_add_once(&process->facts->notes,
                             "it may have taken on a seccomp filter, so the gate makes no system "
                             "call from then on: stacks of coroutines and signal handlers are cut, "
                             "and annotations' texts are not read");
    gating->cannot_ring = news & RECORDER_IS_CONFINED;
    if (is_thorough && process->recording->options.seizes_at_exit) {
        gating->is_alone = proc_read_status(process->pid, &status) && status.threads == 1;
        process_apply_settings(process);
    }
}

void process_close_gate(struct process *process)
{
    struct process_gating *gating = &process->gating;

    VECTOR_FOR_EACH(each, &process->recording->gated) {
        if (*each == process)
            vector_remove(&process->recording->gated, each);
    }
    recorder_close(gating->recorder);
    gating->recorder = NULL;
    process->settings.gate = process->settings.gate_counter = 0;
    process_apply_settings(process);
    if (gating->inherits_splice && !gating->splice)
        restoring_run(process->pid);
    splice_destroy(gating->splice, process->pid);
    overlap_destroy(gating->overlap);
    *gating = (struct process_gating){GATING_RULED_OUT, .put_off_ns = 0};
}

void process_begin_overhead_window(struct process *process)
{
    process->overhead = (struct overhead_window){clock_now_ns(), process_status(process).cost_ns,
                                                 proc_read_cpu_ns(process->pid), 0};
}

/*
 * A thread reads the count before its event takes its place, so a later event can have a lower one.
 */
static uint32_t drops_since(uint32_t drops, uint32_t earlier)
{
    return (uint32_t)MAX((int32_t)(drops - earlier), 0);
}

static void send_gap(struct process *process, uint32_t drops)
{
    uint32_t uncounted = drops_since(drops, process->gaps.drops_counted);

    process->gaps.drops_counted += uncounted;
    process_send(process, (struct event){.kind = EVENT_DROPPED, .size = uncounted});
}

void process_pass_drops(struct process *process, uint32_t drops)
{
    if (!drops_since(drops, process->gaps.drops_passed))
        return;
    process->gaps.drops_passed = drops;
    send_gap(process, drops);
}

void process_inherit_sampling(struct process *child, const struct process *parent)
{
    const struct process_sampling *sampling = &parent->sampling;

    child->sampling =
        (struct process_sampling){.interval = sampling->interval,
                                  .inherits_samples = parent->facts->sampler == SAMPLER_GATE,
                                  .inherits_carried = sampling->uses_carried,
                                  .inherits_splice = sampling->splice != NULL,
                                  .has_later_library = sampling->has_later_library,
                                  .is_carried_first = sampling->is_carried_first,
                                  .obstacle = string_copy(sampling->obstacle)};
}

void process_count_drops(struct process *process)
{
    if (process->state != PROCESS_TRACED)
        return;

    uint32_t drops = process_status(process).drops;
    if (drops != process->gaps.drops_passed)
        send_gap(process, drops);
    if (process->gating.recorder)
        reader_count_drops(recorder_reader(process->gating.recorder));
}

/*
 * A thread may be inside malloc as the probes arrive, and return with a block that another thread
 * is seen to free. The more threads there are, the longer it may take until that one has had a
 * turn. On a busy machine no time is long enough, so each thread's next call is awaited too.
 */
void process_allow_to_settle(struct process *process)
{
    struct process_gaps *gaps = &process->gaps;
    number_list tids = proc_list_numbers(process->pid, "task");

    gaps->unsettled_until_ns = clock_now_ns();
    word_map_free(&gaps->silent_threads);
    if (tids.count > 1) {
        gaps->unsettled_until_ns +=
            (SETTLE_MS + SETTLE_MS_PER_THREAD * tids.count) * MILLISECOND_NS;
        VECTOR_FOR_EACH(tid, &tids)
            word_map_obtain(&gaps->silent_threads, *tid);
    }
    vector_free(&tids);
    if (process->gating.recorder)
        reader_note_time(recorder_reader(process->gating.recorder));
}

void process_change_anchor(struct process *process, bool is_in_time)
{
    if (process->state != PROCESS_TRACED || process->recording->is_closing)
        return;

    enum anchor_change change =
        process->attachment->operations->change_anchor(process->attachment, &process->anchor);
    process->space.code.tid = process->anchor;
    if (change == ANCHOR_LOST) {
        string_list_add_once(
            &process->facts->notes,
            "no call was seen after the thread that the probes were tied to exited");
        process_send(process, (struct event){.kind = EVENT_DROPPED, .size = 1});
    } else if (change == ANCHOR_MOVED && !is_in_time) {
        string_list_add_once(&process->facts->notes,
                             "the thread that the probes were tied to exited; calls may have been "
                             "missed until they were moved to another");
        process->scan.obstacle = "a block whose free was missed would look lost";
        process_allow_to_settle(process);
    }
}

/* A process that is gone has no CPU time to read, and keeps the figure that it last had. */
void process_sample_cost(struct process *process)
{
    uint64_t cpu_ns = proc_read_cpu_ns(process->pid);

    process->facts->overhead_ns = process_status(process).cost_ns;
    if (process->settings.is_recording && cpu_ns > process->first_cpu_ns)
        process->facts->cpu_ns = cpu_ns - process->first_cpu_ns;
}

void process_detach(struct process *process)
{
    struct source *source = process->recording->source;

    if (process->state == PROCESS_TRACED) {
        process_silence(process);
        process_count_drops(process);
        process_sample_cost(process);
        /* After a splice has been given up, a debugger may have put one of its bytes back. */
        if (process->settings.is_spliced && !process->sampling.splice)
            restoring_run(process->pid);
        splice_destroy(process->sampling.splice, process->pid);
        process->sampling.splice = NULL;
        process->settings.python = (struct python_layout){0};
        process_close_gate(process);
        python_codes_destroy(process->space.python);
        process->python = (struct process_python){0};
        address_space_free(&process->space);
        process->attachment->operations->detach(process->attachment);
        process->attachment = NULL;
        process->state = PROCESS_LISTED;
    }
    if (process->borrowing.is_borrower)
        source->operations->end_loan(source, process->pid);
    free(process->sampling.obstacle);
    process->sampling.obstacle = NULL;
    vector_free(&process->probed);
    word_map_free(&process->gaps.silent_threads);
    memory_files_free(&process->residence.files);
    scan_state_free(&process->scan);
    process->startup.is_loading = false;
}
