/* Turns ring records into events. */
#include <sched.h>
#include <sys/mman.h>

#include "base/budget.h"
#include "capture/state.h"

static const enum event_kind event_kinds[] = {
    [WIRE_ALLOCATED] = EVENT_ALLOCATED,
    [WIRE_FREED] = EVENT_FREED,
    [WIRE_REALLOC_BEGUN] = EVENT_REALLOC_BEGUN,
    [WIRE_REALLOC_ENDED] = EVENT_REALLOC_ENDED,
    [WIRE_MAPPED] = EVENT_MAPPED,
    [WIRE_UNMAPPED] = EVENT_UNMAPPED,
    [WIRE_REMAP_BEGUN] = EVENT_REMAP_BEGUN,
    [WIRE_REMAP_ENDED] = EVENT_REMAP_ENDED,
    [WIRE_BREAK_MOVED] = EVENT_BREAK_MOVED,
    [WIRE_THREAD_ENDED] = EVENT_THREAD_ENDED,
    [WIRE_ANNOTATED] = EVENT_ANNOTATED,
};

/*
 * free's exits have no probes, so BPF cannot tell what it maps, such as a thread's first arena. A
 * signal handler does not work for the code that it has interrupted.
 */
static bool passes_allocator(const struct stack_store *stacks, const uint32_t *frames, size_t count)
{
    for (size_t i = 0; i < count && !stack_store_is_signal_frame(stacks, frames[i]); i++) {
        enum frame_role role = stack_store_role(stacks, frames[i]);

        if (role == FRAME_IN_ALLOCATOR || role == FRAME_IN_ALLOCATORS_HELPER ||
            role == FRAME_IN_GATE)
            return true;
    }
    return false;
}

static size_t drop_gate_frames(struct capture *capture, const uint32_t *frames, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (stack_store_role(&capture->stacks, frames[i]) != FRAME_IN_GATE)
            capture->unwinder.frames[kept++] = frames[i];
    }
    return kept;
}

static void add_stack(struct capture *capture, struct process *process,
                      const struct wire_call *call, struct event *event)
{
    const uint32_t *frames = (const void *)(call + 1);
    size_t count = call->frame_count;

    if (call->stack_state != WIRE_STACK_WALKED) {
        count = unwinder_finish(&capture->unwinder, &process->space, call);
        frames = capture->unwinder.frames;
    }
    if (event->kind == EVENT_MAPPED || event->kind == EVENT_BREAK_MOVED) {
        event->internal = passes_allocator(&capture->stacks, frames, count);
        if (event->internal || event->kind == EVENT_BREAK_MOVED)
            return;
    }
    if (capture->stacks.has_gate_frames) {
        count = drop_gate_frames(capture, frames, count);
        frames = capture->unwinder.frames;
    }
    event->stack = stack_store_add(&capture->stacks, frames, count);

    enum frame_role role = count ? stack_store_role(&capture->stacks, frames[0]) : FRAME_ORDINARY;
    event->internal |= event->kind != EVENT_MAPPED && role != FRAME_ORDINARY;
    event->is_allocators_own = role == FRAME_IN_ALLOCATORS_HELPER;
}

static void handle_call(struct capture *capture, struct process *process,
                        const struct wire_call *call)
{
    struct event event = {
        .kind = event_kinds[call->header.type],
        .tid = call->header.tid,
        .time_ns = capture_relative_ns(capture, call->time_ns),
        .address = call->address,
        .size = call->size,
        .internal = call->header.flags & (WIRE_MAY_REPEAT | WIRE_FOR_ALLOCATOR),
        .was_temporary = call->header.flags & WIRE_TEMPORARY,
        .is_replaced = call->header.flags & WIRE_REPLACED,
        .is_held = call->header.flags & WIRE_AWAITED,
    };

    if (call->drops != process->drops_passed)
        process_pass_drops(capture, process, call->drops);
    if (process->unsettled_until_ns || process->unseen_borrowers ||
        (call->header.flags & WIRE_AFTER_UNSEEN)) {
        process_send(capture, process, (struct event){.kind = EVENT_UNSEEN});
        if (call->time_ns > process->unsettled_until_ns)
            process->unsettled_until_ns = 0;
    }
    if (call->header.flags & WIRE_AFTER_UNSEEN)
        string_list_add_once(&process->facts->notes,
                             "an allocation threw an exception or was not seen to return; frees of "
                             "unknown blocks are not judged from then on");
    if (event.kind == EVENT_THREAD_ENDED)
        side_stacks_end_thread(&process->side_stacks, event.tid);
    if (event.kind == EVENT_REMAP_ENDED) {
        event.keeps_source = call->map_flags & MREMAP_DONTUNMAP;
        if (event.address == (uintptr_t)MAP_FAILED)
            event.address = 0;
    }
    /* The allocator's own ranges need not be exact, only never stale. */
    if ((call->header.flags & WIRE_FOR_ALLOCATOR) && event.kind == EVENT_REMAP_BEGUN)
        event.kind = EVENT_UNMAPPED;
    if ((call->header.flags & WIRE_FOR_ALLOCATOR) && event.kind == EVENT_REMAP_ENDED &&
        event.address)
        event.kind = EVENT_MAPPED;
    if (call->stack_state != WIRE_STACK_NONE)
        add_stack(capture, process, call, &event);
    if (event.kind == EVENT_FREED || event.kind == EVENT_REALLOC_BEGUN)
        event.internal |= process->facts->withholds_findings;
    if (event.kind == EVENT_ANNOTATED)
        annotations_send(capture, process, call, event);
    else
        capture->sink.apply(process->receiver, &event);
}

static void handle_record(struct capture *capture, const struct wire_header *header)
{
    if (header->type >= WIRE_FORKED) {
        lifecycle_apply(capture, (const void *)header);
        return;
    }

    /* After an exec, the old links fire a little longer for a slot that is gone. */
    struct process *process = capture->slots[header->slot];
    if (!process || process->scanned)
        return;
    if (header->type <= WIRE_THREAD_ENDED)
        handle_call(capture, process, (const void *)header);
    else if (header->type == WIRE_STACK_REGISTERS)
        unwinder_begin_copy(&capture->unwinder, (const void *)header);
    else if (header->type == WIRE_STACK_PAGE)
        unwinder_add_page(&capture->unwinder, (const void *)header);
    else if (header->type == WIRE_MILESTONE_REACHED)
        milestones_note(capture, process, (const void *)header);
    else if (header->type == WIRE_PTRACE_FAILED)
        process_note_refused_ptrace(capture, process);
    else if (header->type == WIRE_ANNOTATION)
        annotations_keep(capture, (const void *)header);
    else if (header->type == WIRE_BLOCKS)
        annotations_send_blocks(capture, process, (const void *)header);
    else if (header->type == WIRE_LIBRARY)
        address_space_add_library(&process->space, (const void *)header);
    else
        process_note_loader_change(capture, process, (const void *)header);
}

static void prefetch_block(struct capture *capture, const struct wire_header *header)
{
    struct process *process = capture->slots[header->slot];

    if (header->type <= WIRE_REALLOC_ENDED && process)
        capture->sink.prefetch(process->receiver, ((const struct wire_call *)header)->address);
}

/* With millions of live blocks each event is a cache miss, which can start a few events early. */
static void handle_batch(struct capture *capture, const struct ring_batch *batch)
{
    const size_t lead = 4;

    for (size_t i = 0; i < batch->count + lead; i++) {
        if (i < batch->count)
            prefetch_block(capture, batch->records[i]);
        if (i >= lead)
            handle_record(capture, batch->records[i - lead]);
    }
}

static void release_records(struct capture *capture)
{
    unwinder_save_pages(&capture->unwinder);
    ring_release(&capture->ring);
}

/* What is left in the ring then finds no process, and is skipped. */
static void check_budget(struct capture *capture)
{
    if (budget_state() != BUDGET_OPEN && !capture->has_run_out &&
        word_map_count(&capture->processes))
        lifecycle_run_out(capture);
}

void records_drain(struct capture *capture, bool whole)
{
    struct ring *ring = &capture->ring;
    uint64_t mark = ring_mark(ring);
    struct ring_batch batch;

    for (check_budget(capture); ring->position < mark; check_budget(capture)) {
        if (!ring_take(ring, mark, &batch)) {
            if (!whole)
                break;
            sched_yield();
        }
        handle_batch(capture, &batch);
        if (ring_unreleased(ring) > ring->size / 32)
            release_records(capture);
    }
    release_records(capture);
}
