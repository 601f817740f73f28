#include "capture/calls.h"

#include <sys/param.h>

#include "base/budget.h"
#include "capture/python.h"
#include "stack/heap_calls.h"

#define TAGGED_POINTER (UINT64_C(1) << 63)

static void end_silence(struct process *process, uint32_t tid)
{
    uint64_t *silent = tid ? word_map_find(&process->gaps.silent_threads, tid) : NULL;

    if (silent) {
        word_map_remove(&process->gaps.silent_threads, silent);
        process_send(process, (struct event){.kind = EVENT_UNSEEN_RETURN});
    }
}

static void mark_gaps(struct process *process, const struct source_event *sent)
{
    struct process_gaps *gaps = &process->gaps;

    if (sent->drops != gaps->drops_passed && !sent->is_from_gate)
        process_pass_drops(process, sent->drops);
    if (word_map_count(&gaps->silent_threads) &&
        (sent->event.kind <= EVENT_REALLOC_ENDED || sent->event.kind == EVENT_THREAD_ENDED))
        end_silence(process, sent->event.tid);
    if (!gaps->unsettled_until_ns && !gaps->unseen_borrowers && !sent->follows_unseen_call)
        return;
    process_send(process, (struct event){.kind = EVENT_UNSEEN});
    if (sent->event.time_ns > gaps->unsettled_until_ns)
        gaps->unsettled_until_ns = 0;
    if (sent->follows_unseen_call)
        string_list_add_once(&process->facts->notes,
                             "an allocation threw an exception or was not seen to return; frees of "
                             "unknown blocks are not judged from then on");
}

/* BPF takes a call that returns through the gate's stand-in for one that never has. */
static bool passes_overlap(struct process *process, struct source_event *sent)
{
    struct process_gating *gating = &process->gating;

    sent->follows_unseen_call &= sent->is_from_gate || gating->has_probed_heap;
    return !gating->overlap || overlap_admit(gating->overlap, sent, gating->has_probed_heap);
}

static void name_call(struct process *process, struct event *event)
{
    unsigned allocator = event->call.allocator;

    event->call = heap_calls_of(process->space.stacks, event->stack);
    event->call.is_sure &= !process->has_replaced_calls;
    event->call.allocator = allocator;
}

/* An allocator may put a tag into each pointer, and the program another. */
static void remove_tags(struct event *event, struct annotation *untagged)
{
    event->address = arch_untagged(event->address);
    if (!event->annotation)
        return;
    *untagged = *event->annotation;
    for (size_t i = 0; i < ARRAY_LENGTH(untagged->arguments); i++)
        untagged->arguments[i] = arch_untagged(untagged->arguments[i]);
    event->annotation = untagged;
}

void calls_take_event(void *attached, struct source_event *sent)
{
    struct process *process = attached;
    struct event *event = &sent->event;
    struct annotation untagged;

    if (arch_untagged(TAGGED_POINTER) != TAGGED_POINTER)
        remove_tags(event, &untagged);
    if (process->scan.is_done || (process->gating.recorder && !passes_overlap(process, sent)))
        return;
    /* The blocks of a batch belong to the call before them, whose gaps have been marked. */
    if (event->kind != EVENT_BATCHED && event->kind != EVENT_BATCH_CUT)
        mark_gaps(process, sent);
    if (event->kind <= EVENT_REALLOC_ENDED && !process->recording->options.sample_interval)
        name_call(process, event);
    if (event->kind == EVENT_THREAD_ENDED)
        side_stacks_end_thread(&process->scan.side_stacks, event->tid);
    if (sent->is_doubted)
        string_list_add_once(&process->facts->notes,
                             "some mappings came while memtrace was behind, could not be told from "
                             "the allocator's own, and are left out; raise --ring-size");
    if (event->kind == EVENT_MAPPED)
        python_judge_mapping(process, event);
    if (event->kind == EVENT_OBJECT_MADE)
        process->python.has_objects = true;
    /* The ledger makes no finding of a free that is internal. */
    if (event->kind == EVENT_FREED || event->kind == EVENT_REALLOC_BEGUN)
        event->internal |= process->facts->withholds_findings;
    event->time_ns = recording_relative_ns(process->recording, event->time_ns);
    process->recording->sink.apply(process->receiver, event);
}

bool calls_prefetch(void *attached, uint64_t address)
{
    const struct process *process = attached;

    return process->recording->sink.prefetch(process->receiver, address);
}

/* Only a gate that takes BPF's place tells of the loader, so nothing here can end the process. */
void calls_reach(void *attached, uint64_t gate_order)
{
    const struct process *process = attached;
    struct reader *reader =
        process->gating.recorder ? recorder_reader(process->gating.recorder) : NULL;

    if (reader && gate_order > reader->merge.taken) {
        uint64_t mark = MIN(reader_mark(reader), gate_order);

        while (budget_state() == BUDGET_OPEN && reader_deliver(reader, mark))
            continue;
        /* The recording is about to stop, and the source's last few events are out of order. */
        if (budget_state() != BUDGET_OPEN)
            reader_send_gap(reader, 0);
    }
}
