#include "source/uprobes/records.h"

#include <sched.h>
#include <sys/mman.h>

#include "stack/call_stack.h"
#include "stack/python_stack.h"
#include "wire/loader.h"

_Static_assert((int)WIRE_PATH_SIZE == (int)LIBRARY_PATH_SIZE, "a path is copied whole");

static void add_python(const struct address_space *space, const struct wire_call *call,
                       struct walked_stack *walked)
{
    const union python_frame *frames = (const void *)(call + 1);
    struct python_stack python;

    python.count = call->python_count;
    python.is_cut = call->is_python_cut;
    for (size_t i = 0; i < python.count; i++)
        python.calls[i] = python_codes_resolve(space->python, frames[i]);
    python_stack_merge(&python, space->stacks, walked);
}

static void keep_code(struct python_codes *codes, const struct wire_header *header)
{
    const struct wire_python_piece *piece = (const void *)header;
    uint64_t sender = (uint64_t)header->tid + 1;

    if (codes && header->type == WIRE_PYTHON_CODE)
        python_codes_begin(codes, sender, &((const struct wire_python_code *)header)->code);
    else if (codes)
        python_codes_continue(codes, sender, piece->bytes, piece->size);
}

/* Returns whether the event counts. */
static bool add_stack(struct records *records, struct probed_process *process,
                      const struct wire_call *call, struct event *event)
{
    const uint32_t *frames = (const uint32_t *)(call + 1) + 2UL * call->python_count;
    size_t count = call->frame_count - 2UL * call->python_count;
    struct walked_stack *walked = &records->walked;

    if (call->stack_state != WIRE_STACK_WALKED || call->python_count) {
        walked->count = count;
        memcpy(walked->frames, frames, count * sizeof(*frames));
        if (call->stack_state != WIRE_STACK_WALKED)
            stack_copies_finish_walk(&records->copies, call, process->space, walked);
        if (call->python_count && process->space->python)
            add_python(process->space, call, walked);
        frames = walked->frames;
        count = walked->count;
    }
    if ((call->header.flags & WIRE_SPLICED) && call_stack_is_inner(records->stacks, frames, count))
        return false;
    call_stack_attach(records->stacks, frames, count, event);
    return true;
}

static void send_call(struct records *records, struct probed_process *process,
                      const struct wire_call *call)
{
    struct source_event sent;
    struct event *event = &sent.event;

    translation_begin(&sent, call->header.type, call->header.flags);
    sent.drops = call->drops;
    event->tid = call->header.tid;
    event->time_ns = call->time_ns;
    event->address = call->address;
    event->size = call->size;
    event->sample_interval = call->interval;
    event->keeps_source = event->kind == EVENT_REMAP_ENDED && (call->map_flags & MREMAP_DONTUNMAP);
    if (call->stack_state != WIRE_STACK_NONE && !add_stack(records, process, call, event))
        return;
    if (call->stack_state == WIRE_STACK_UNCOPIED && records->is_sampled)
        sent.is_doubted = call_stack_doubt_mapping(records->stacks, event);
    if (event->kind == EVENT_REMAP_BEGUN || event->kind == EVENT_REMAP_ENDED)
        translation_settle_remap(&process->remapping_threads, event);
    if (sent.event.kind == EVENT_ANNOTATED)
        annotation_records_send(&records->annotations, process->host_process, sent);
    else
        records->host.event(process->host_process, &sent);
}

static void send_milestone(struct records *records, struct probed_process *process,
                           const struct wire_milestone_call *call)
{
    struct milestone milestone = {.tid = call->header.tid,
                                  .is_among_threads = call->header.flags & WIRE_AMONG_THREADS,
                                  .caller = call->caller};

    memcpy(milestone.preserved, call->kept, sizeof(milestone.preserved));
    memcpy(milestone.arguments, call->arguments, sizeof(milestone.arguments));
    translation_name_milestone(
        &milestone, (enum wire_milestone)call->milestone,
        (const uint64_t[]){call->stack_start, call->stack_flags, call->stack_size});
    records->host.milestone(records->host.context, process->host_process, &milestone);
}

static void keep_library(struct probed_process *process, const struct wire_library *record)
{
    struct library library = {record->bias, record->dynamic_address, record->inode, ""};

    memcpy(library.path, record->path, sizeof(library.path) - 1);
    if (process->libraries.count < LOADER_MAX_LIBRARIES)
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
        event.gate_order = record->gate_order;
        event.shares_memory = record->header.type == WIRE_VFORKED;
        host->forked(host->context, &event);
    }
}

static uint64_t gate_order_of(const struct wire_header *header)
{
    if (header->type == WIRE_MILESTONE_REACHED)
        return ((const struct wire_milestone_call *)header)->gate_order;
    return header->type <= WIRE_LOADER_CHANGED ? ((const struct wire_call *)header)->gate_order : 0;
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
    if (gate_order_of(header))
        records->host.reach(process->host_process, gate_order_of(header));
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
    else if (header->type == WIRE_PYTHON_CODE || header->type == WIRE_PYTHON_PIECE)
        keep_code(process->space->python, header);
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
    records->is_sampled = options->sample_interval != 0;
    records->annotations = (struct annotation_records){
        &records->host, .batches = {options->sample_interval, .seed = options->seed}};
}

void records_free(struct records *records)
{
    stack_copies_free(&records->copies);
    annotation_records_free(&records->annotations);
    ring_close(&records->ring);
}
