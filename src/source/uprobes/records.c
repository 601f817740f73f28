#include "source/uprobes/records.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

#include "stack/call_stack.h"

enum {
    MAX_LIBRARIES = 8192
};

_Static_assert((int)WIRE_PATH_SIZE == (int)LIBRARY_PATH_SIZE, "a path is copied whole");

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

static const enum milestone_kind milestone_kinds[] = {
    [WIRE_EXIT] = MILESTONE_EXIT,
    [WIRE_LAST_CALL] = MILESTONE_LAST_CALL,
    [WIRE_EXEC] = MILESTONE_EXEC,
    [WIRE_FORK] = MILESTONE_FORK,
    [WIRE_DESTROY_HEAP] = MILESTONE_HEAP_DESTROYED,
    [WIRE_MAKE_FIBER] = MILESTONE_FIBER_MADE,
    [WIRE_SET_SIGNAL_STACK] = MILESTONE_SIGNAL_STACK_SET,
};

static void adjust_remapping(const struct wire_call *call, struct event *event)
{
    if (event->kind == EVENT_REMAP_ENDED) {
        event->keeps_source = call->map_flags & MREMAP_DONTUNMAP;
        if (event->address == (uintptr_t)MAP_FAILED)
            event->address = 0;
    }
    /*
     * The allocator's own mremap counts as an unmapping and a mapping. If it fails, a range of the
     * allocator's is forgotten, which is harmless. Only a range that is kept too long would not be.
     */
    if ((call->header.flags & WIRE_FOR_ALLOCATOR) && event->kind == EVENT_REMAP_BEGUN)
        event->kind = EVENT_UNMAPPED;
    if ((call->header.flags & WIRE_FOR_ALLOCATOR) && event->kind == EVENT_REMAP_ENDED &&
        event->address)
        event->kind = EVENT_MAPPED;
}

/* Returns whether the event counts. */
static bool add_stack(struct records *records, struct probed_process *process,
                      const struct wire_call *call, struct event *event)
{
    const uint32_t *frames = (const void *)(call + 1);
    size_t count = call->frame_count;

    if (call->stack_state != WIRE_STACK_WALKED) {
        stack_copies_finish_walk(&records->copies, call, process->space, &records->walked);
        frames = records->walked.frames;
        count = records->walked.count;
    }
    if ((call->header.flags & WIRE_SPLICED) && call_stack_is_inner(records->stacks, frames, count))
        return false;
    call_stack_attach(records->stacks, frames, count, event);
    return true;
}

static void send_call(struct records *records, struct probed_process *process,
                      const struct wire_call *call)
{
    struct source_event sent = {
        .event = {.kind = event_kinds[call->header.type],
                  .tid = call->header.tid,
                  .time_ns = call->time_ns,
                  .address = call->address,
                  .size = call->size,
                  .sample_interval = call->interval,
                  .internal = call->header.flags & (WIRE_MAY_REPEAT | WIRE_FOR_ALLOCATOR),
                  .was_temporary = call->header.flags & WIRE_TEMPORARY,
                  .is_replaced = call->header.flags & WIRE_REPLACED,
                  .is_held = call->header.flags & WIRE_AWAITED},
        .drops = call->drops,
        .follows_unseen_call = call->header.flags & WIRE_AFTER_UNSEEN,
    };

    adjust_remapping(call, &sent.event);
    if (call->stack_state != WIRE_STACK_NONE && !add_stack(records, process, call, &sent.event))
        return;
    if (sent.event.kind == EVENT_ANNOTATED)
        annotation_records_send(&records->annotations, process->host_process, sent);
    else
        records->host.event(process->host_process, &sent);
}

static void send_milestone(struct records *records, struct probed_process *process,
                           const struct wire_milestone_call *call)
{
    struct milestone milestone = {.kind = milestone_kinds[call->milestone],
                                  .tid = call->header.tid,
                                  .is_among_threads = call->header.flags & WIRE_AMONG_THREADS,
                                  .caller = call->caller};

    memcpy(milestone.preserved, call->kept, sizeof(milestone.preserved));
    memcpy(milestone.arguments, call->arguments, sizeof(milestone.arguments));
    if (call->milestone == WIRE_MAKE_FIBER ||
        (call->milestone == WIRE_SET_SIGNAL_STACK && !(call->stack_flags & SS_DISABLE)))
        milestone.stack = (struct span){call->stack_start, call->stack_start + call->stack_size};
    records->host.milestone(records->host.context, process->host_process, &milestone);
}

static void keep_library(struct probed_process *process, const struct wire_library *record)
{
    struct library library = {record->bias, record->dynamic_address, record->inode, ""};

    memcpy(library.path, record->path, sizeof(library.path) - 1);
    if (process->libraries.count < MAX_LIBRARIES)
        vector_push(&process->libraries, library);
}

/* The host may detach, so the list is taken out of the process first. */
static void send_libraries(struct records *records, struct probed_process *process,
                           const struct wire_call *call)
{
    struct library_change change = {.number = (uint32_t)call->address,
                                    .libraries = process->libraries,
                                    .is_whole = call->size == process->libraries.count};

    process->libraries = (library_list){0};
    records->host.libraries(records->host.context, process->host_process, &change);
    vector_free(&change.libraries);
}

static void send_lifecycle(const struct source_host *host, const struct wire_lifecycle *record)
{
    char comm[WIRE_COMM_SIZE + 1] = "";
    struct lifecycle_event event = {
        .pid = record->pid, .tid = record->header.tid, .time_ns = record->time_ns, .comm = comm};

    memcpy(comm, record->comm, WIRE_COMM_SIZE);
    switch (record->header.type) {
    case WIRE_EXECED:
        host->execed(host->context, &event);
        break;
    case WIRE_EXITED:
        event.wait_status = (int)record->detail;
        host->exited(host->context, &event);
        break;
    case WIRE_ANCHOR_ENDED:
        host->anchor_exited(host->context, record->pid, record->detail);
        break;
    default:
        event.parent_pid = record->detail;
        event.shares_memory = record->header.type == WIRE_VFORKED;
        host->forked(host->context, &event);
    }
}

static void handle_record(struct records *records, const struct wire_header *header)
{
    const void *record = header;

    if (header->type >= WIRE_FORKED) {
        send_lifecycle(&records->host, record);
        return;
    }

    /* After an exec, the old links fire a little longer for a slot that is gone. */
    struct probed_process *process = records->attachments->slots[header->slot];
    if (!process)
        return;
    if (header->type <= WIRE_THREAD_ENDED)
        send_call(records, process, record);
    else if (header->type == WIRE_STACK_REGISTERS)
        stack_copies_begin(&records->copies, record);
    else if (header->type == WIRE_STACK_PAGE)
        stack_copies_add_page(&records->copies, record);
    else if (header->type == WIRE_MILESTONE_REACHED)
        send_milestone(records, process, record);
    else if (header->type == WIRE_PTRACE_FAILED)
        records->host.milestone(
            records->host.context, process->host_process,
            &(struct milestone){.kind = MILESTONE_PTRACE_REFUSED, .tid = header->tid});
    else if (header->type == WIRE_ANNOTATION)
        annotation_records_keep(&records->annotations, record);
    else if (header->type == WIRE_BLOCKS)
        annotation_records_send_blocks(&records->annotations, process->host_process, record);
    else if (header->type == WIRE_LIBRARY)
        keep_library(process, record);
    else
        send_libraries(records, process, record);
}

static void prefetch_block(struct records *records, const struct wire_header *header)
{
    const struct probed_process *process = records->attachments->slots[header->slot];

    if (header->type <= WIRE_REALLOC_ENDED && process)
        records->host.prefetch(process->host_process, ((const struct wire_call *)header)->address);
}

/* With millions of live blocks each event is a cache miss, which can start a few events early. */
static void handle_batch(struct records *records, const struct ring_batch *batch)
{
    const size_t lead = 4;

    for (size_t i = 0; i < batch->count + lead; i++) {
        if (i < batch->count)
            prefetch_block(records, batch->records[i]);
        if (i >= lead)
            handle_record(records, batch->records[i - lead]);
    }
}

static void release_records(struct records *records)
{
    stack_copies_save_pages(&records->copies);
    ring_release(&records->ring);
}

bool records_deliver(struct records *records, uint64_t mark, bool is_patient)
{
    struct ring *ring = &records->ring;
    struct ring_batch batch;

    if (ring_take(ring, mark, &batch)) {
        handle_batch(records, &batch);
        if (ring_unreleased(ring) > ring->size / 32)
            release_records(records);
        return true;
    }
    if (is_patient && ring->position < mark) {
        sched_yield();
        return true;
    }
    release_records(records);
    return false;
}

void records_begin(struct records *records, const struct source_options *options,
                   const struct source_host *host, const struct attachments *attachments)
{
    records->host = *host;
    records->attachments = attachments;
    records->stacks = options->stacks;
    records->annotations = (struct annotation_records){
        .host = &records->host, .sample_interval = options->sample_interval, .seed = options->seed};
}

void records_free(struct records *records)
{
    stack_copies_free(&records->copies);
    annotation_records_free(&records->annotations);
    ring_close(&records->ring);
}
