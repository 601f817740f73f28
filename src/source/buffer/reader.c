#include "source/buffer/reader.h"

#include <sys/param.h>

#include "base/clock.h"
#include "stack/call_stack.h"
#include "wire/loader.h"

enum {
    PREFETCH_LEAD = 6,
    CHUNKS_PER_ANNOUNCEMENT = 64,
    MAX_ABANDONED = 64, /* records that a signal handler has left by longjmp */
    MAX_OUTER_TIDS = 1 << 17,
};

struct read_lane {
    struct lane_stack stack;
    uint32_t inner_tid;
    uint32_t tid;
    bool is_settled; /* its thread is not inside a call whose start the gate has missed */
    library_list libraries;
};

struct outer_tid {
    uint64_t key; /* the inner id, plus one */
    uint64_t tid;
};

static void free_lanes(struct reader *reader)
{
    for (size_t i = 0; i < BUFFER_LANES; i++) {
        if (reader->lanes[i]) {
            lane_stack_free(&reader->lanes[i]->stack);
            vector_free(&reader->lanes[i]->libraries);
            free(reader->lanes[i]);
            reader->lanes[i] = NULL;
        }
    }
    merge_free(&reader->merge);
    vector_free(&reader->waiters.list);
}

void reader_begin(struct reader *reader, struct buffer *buffer, uint32_t backlog, uint32_t epoch)
{
    free_lanes(reader);
    merge_begin(&reader->merge, buffer, backlog, epoch);
    rule_copy_begin(&reader->rules, buffer, reader->space);
    reader->stacks.rules = &reader->rules;
    reader->waiters = (struct waiters){.merge = &reader->merge};
    reader->drops_counted = reader->drops_passed = 0;
    reader->met_threads = reader->delivered_mark = reader->noted_order = 0;
    reader->begun_ns = reader->marked_ns = reader->latest_ns = clock_now_ns();
}

uint64_t reader_mark(struct reader *reader)
{
    waiters_note_overdue(&reader->waiters);

    uint64_t mark = merge_mark(&reader->merge);
    if (mark != reader->merge.taken)
        reader->marked_ns = clock_now_ns();
    return mark;
}

void reader_note_time(struct reader *reader)
{
    reader->noted_ns = clock_now_ns();
    reader->noted_order = merge_mark(&reader->merge);
}

void reader_send_gap(struct reader *reader, uint64_t lost)
{
    reader->host->event(reader->process,
                        &(struct source_event){.event = {.kind = EVENT_DROPPED, .size = lost},
                                               .is_from_gate = true});
}

/* Returns how many are new. More than one in a nanosecond is a stray write, and counts as one. */
static uint64_t take_drops(struct reader *reader)
{
    uint64_t drops = __atomic_load_n(&reader->merge.buffer->drops, __ATOMIC_RELAXED);
    uint64_t added = drops - reader->drops_counted;

    reader->drops_counted = drops;
    return added > clock_now_ns() - reader->begun_ns ? 1 : added;
}

void reader_count_drops(struct reader *reader)
{
    uint64_t added = take_drops(reader);

    if (added || (uint32_t)reader->drops_counted != reader->drops_passed)
        reader_send_gap(reader, added);
}

/* A thread that has ended by now keeps the id that it had inside. */
static uint32_t find_outer_tid(struct reader *reader, uint32_t inner)
{
    const struct outer_tid *known = word_map_find(&reader->outer_tids, (uint64_t)inner + 1);
    number_list tids = known ? (number_list){0} : proc_list_numbers(reader->pid, "task");
    uint32_t found = known ? (uint32_t)known->tid : 0;
    struct proc_status status;

    if (word_map_count(&reader->outer_tids) >= MAX_OUTER_TIDS)
        word_map_free(&reader->outer_tids);
    for (size_t i = tids.count; !found && i-- > 0;) {
        if (!proc_read_status(tids.items[i], &status))
            continue;
        word_map_obtain(&reader->outer_tids, (uint64_t)status.inner_tid + 1)->tid = tids.items[i];
        found = status.inner_tid == inner ? tids.items[i] : 0;
    }
    vector_free(&tids);
    return found ?: inner;
}

/* A lane that is not spare passes to another thread only when its own has ended. */
static void change_thread(struct reader *reader, struct read_lane *lane,
                          const struct merged_record *record)
{
    if (lane->tid && record->lane >= BUFFER_SPARE_LANES)
        reader->host->event(reader->process,
                            &(struct source_event){.event = {EVENT_THREAD_ENDED, .tid = lane->tid},
                                                   .is_from_gate = true});
    reader->met_threads++;
    lane->is_settled = false;
    lane->inner_tid = record->header.tid;
    lane->tid = reader->is_in_namespace ? find_outer_tid(reader, lane->inner_tid) : lane->inner_tid;
}

/* The gate's clock may be coarser or missing, so the time is kept between what is known. */
static uint64_t time_of(struct reader *reader, const struct record *header)
{
    int32_t age = (int32_t)((uint32_t)(reader->marked_ns >> BUFFER_TIME_SHIFT) - header->time);
    uint64_t age_ns = header->time && age > 0 ? (uint64_t)age << BUFFER_TIME_SHIFT : 0;

    if (age_ns < reader->marked_ns - reader->latest_ns)
        reader->latest_ns = reader->marked_ns - age_ns;
    if (reader->latest_ns < reader->noted_ns && header->order >= reader->noted_order)
        reader->latest_ns = MIN(reader->noted_ns, reader->marked_ns);
    return reader->latest_ns;
}

/* Returns whether the call counts. An allocator's call to itself does not. */
static bool add_unusual_stack(struct reader *reader, struct read_lane *lane,
                              const struct merged_record *record, struct source_event *sent)
{
    bool lacks_copy = (record->header.stack & RECORD_STACK_GOES_ON) && !lane->stack.copy.count;
    const struct walked_stack *walked = lane_stacks_list(&reader->stacks, &lane->stack, record);
    struct stack_store *store = reader->space->stacks;
    bool is_of_heap = record->header.type <= WIRE_REALLOC_ENDED;

    if (is_of_heap && call_stack_is_inner(store, walked->frames, walked->count))
        return false;
    lane->is_settled |=
        is_of_heap && record->lane >= BUFFER_SPARE_LANES && !(record->header.flags & WIRE_SPLICED);
    call_stack_attach(store, walked->frames, walked->count, &sent->event);
    if (lacks_copy && reader->pools.interval)
        sent->is_doubted = call_stack_doubt_mapping(store, &sent->event);
    return true;
}

static void send_annotation(struct reader *reader, const struct merged_record *record,
                            struct source_event *sent)
{
    const struct record *header = &record->header;
    struct record_annotation copy = {0};

    memcpy(&copy, record->words, MIN(8 * (size_t)(header->words - header->added), sizeof(copy)));

    size_t second = MIN(copy.second_text, ANNOTATION_TEXT_SIZE + 1);
    struct annotation annotation = {
        .call = (uint32_t)header->size,
        .texts = {{copy.states[0] % 4, copy.texts}, {copy.states[1] % 4, copy.texts + second}}};
    copy.texts[second + ANNOTATION_TEXT_SIZE] = '\0';
    if (second)
        copy.texts[second - 1] = '\0';
    memcpy(annotation.arguments, copy.arguments, sizeof(annotation.arguments));
    sent->event.annotation = &annotation;
    if (annotation.call != ANNOTATE_ALLOC ||
        !translation_passes_over(&reader->pools, annotation.arguments[2]))
        reader->host->event(reader->process, sent);
}

static inline void send_call(struct reader *reader, struct read_lane *lane,
                             const struct merged_record *record)
{
    const struct record *header = &record->header;
    struct source_event sent;
    struct event *event = &sent.event;

    translation_begin(&sent, header->type, header->flags);
    sent.is_from_gate = true;
    event->tid = lane->tid;
    event->time_ns = time_of(reader, header);
    event->address = header->address;
    event->size = header->size;
    event->call.allocator = header->flags >> RECORD_ALLOCATOR_SHIFT;
    if ((header->flags & WIRE_SPLICED) && header->words > header->added)
        event->sample_interval = MIN(record->words[0], SAMPLING_MAX_INTERVAL);
    /* A custom allocator may free what it took from malloc unseen, inside its own calls. */
    if (reader->has_custom && !(header->flags & RECORD_OF_CUSTOM))
        event->internal |= header->type == WIRE_FREED || header->type == WIRE_REALLOC_BEGUN;
    if (header->stack) {
        if (header->type <= WIRE_REALLOC_ENDED
                ? lane->is_settled
                : header->type == WIRE_ANNOTATED || header->type == WIRE_OBJECT_MADE)
            lane_stacks_attach(&reader->stacks, &lane->stack, record, event);
        else if (!add_unusual_stack(reader, lane, record, &sent))
            return;
    }
    if (header->type == WIRE_REMAP_BEGUN || header->type == WIRE_REMAP_ENDED) {
        event->keeps_source = header->flags & RECORD_KEEPS_SOURCE;
        translation_settle_remap(&reader->remapping_threads, event);
    }
    if (header->type == WIRE_ANNOTATED)
        send_annotation(reader, record, &sent);
    else
        reader->host->event(reader->process, &sent);
}

static void send_milestone(struct reader *reader, const struct merged_record *record, uint32_t tid)
{
    struct milestone milestone = {MILESTONE_PTRACE_REFUSED, .tid = tid};
    struct record_milestone copy;
    struct proc_status status;

    if (record->header.type == RECORD_MILESTONE) {
        if (record->header.words != sizeof(copy) / 8 ||
            record->header.size > WIRE_SET_SIGNAL_STACK) {
            reader->merge.is_spoilt = true;
            return;
        }
        memcpy(&copy, record->words, sizeof(copy));
        translation_name_milestone(&milestone, (enum wire_milestone)record->header.size,
                                   copy.stack);
        milestone.caller = copy.caller;
        milestone.is_among_threads = record->header.size <= WIRE_FORK &&
                                     proc_read_status(reader->pid, &status) && status.threads > 1;
        memcpy(milestone.preserved, copy.preserved, sizeof(milestone.preserved));
        memcpy(milestone.arguments, copy.arguments, sizeof(milestone.arguments));
    }
    reader->host->milestone(reader->host->context, reader->process, &milestone);
}

static void keep_library(struct read_lane *lane, const struct merged_record *record)
{
    struct library library = {record->header.address, record->header.size, LIBRARY_ANY_INODE, ""};

    memcpy(library.path, record->words,
           MIN(8 * (size_t)record->header.words, sizeof(library.path) - 1));
    if (lane->libraries.count < LOADER_MAX_LIBRARIES)
        vector_push(&lane->libraries, library);
}

/* BPF's senders are threads, so a lane gets a number beyond theirs. */
static void keep_code(struct python_codes *codes, const struct merged_record *record)
{
    const struct record *header = &record->header;
    uint64_t sender = ((uint64_t)record->lane + 2) << 32;
    struct python_code head;

    if (codes && header->type == RECORD_PYTHON_PIECE) {
        python_codes_continue(codes, sender, record->words, MIN(header->size, 8UL * header->words));
    } else if (codes && header->words == sizeof(head) / 8) {
        memcpy(&head, record->words, sizeof(head));
        python_codes_begin(codes, sender, &head);
    }
}

static void keep_change(struct reader *reader, struct read_lane *lane, const struct record *header)
{
    vector_free(&reader->change.libraries);
    reader->change = (struct library_change){(uint32_t)header->address, lane->libraries,
                                             header->size == lane->libraries.count && header->size};
    reader->has_change = true;
    lane->libraries = (library_list){0};
}

struct library_change reader_take_change(struct reader *reader)
{
    struct library_change change = reader->change;

    reader->change.libraries = (library_list){0};
    reader->has_change = false;
    return change;
}

static void handle_other(struct reader *reader, struct read_lane *lane,
                         const struct merged_record *record)
{
    const struct record *header = &record->header;

    if (header->type == RECORD_LESSON) {
        lane_stacks_learn(&reader->stacks, &lane->stack);
        waiters_serve(&reader->waiters, record->lane, header->order);
        reader->has_taught = true;
    } else if (header->type == RECORD_LOADER_CHANGED) {
        keep_change(reader, lane, header);
    } else if (header->type == RECORD_BLOCKS) {
        translation_send_blocks(
            reader->host, reader->process, &reader->pools,
            (struct source_event){
                .event = {.tid = lane->tid, .is_held = header->flags & WIRE_AWAITED},
                .is_from_gate = true},
            (const void *)record->words, header->words / 2);
    } else {
        send_milestone(reader, record, lane->tid);
    }
}

static inline void handle_record(struct reader *reader, const struct merged_record *record)
{
    const struct record *header = &record->header;
    struct read_lane *lane = reader->lanes[record->lane];

    if (!lane)
        lane = reader->lanes[record->lane] = memory_zeroed(1, sizeof(*lane));
    if (header->type >= RECORD_LIBRARY) {
        if (header->type == RECORD_LIBRARY)
            keep_library(lane, record);
        else if (header->type >= RECORD_PYTHON_CODE)
            keep_code(reader->space->python, record);
        else
            lane_stack_add_copy(&lane->stack, record);
        return;
    }
    if (header->stack && !lane_stack_follow(&lane->stack, record, reader->space->python)) {
        reader->merge.is_spoilt = true;
        return;
    }
    /* A thread that was slow has an older count, which only marks a gap too many. */
    if (header->drops != reader->drops_passed || (header->flags & RECORD_AFTER_DROP)) {
        reader->drops_passed = header->drops;
        reader_send_gap(reader, take_drops(reader));
    }
    if (header->tid != lane->inner_tid)
        change_thread(reader, lane, record);
    if (header->type <= WIRE_THREAD_ENDED)
        send_call(reader, lane, record);
    else
        handle_other(reader, lane, record);
    if ((header->flags & WIRE_AWAITED) && header->type != RECORD_LESSON)
        waiters_add(
            &reader->waiters,
            (struct waiter){lane->tid, record->lane, header->order, reader->marked_ns,
                            header->type == RECORD_MILESTONE && header->size == WIRE_LAST_CALL});
}

/* A thread leaves a number unused while it writes, and for good if it dies there. */
static void look_for_losses(struct reader *reader, uint64_t mark)
{
    reader->merge.is_spoilt |= mark > reader->merge.taken + reader->merge.lanes.count +
                                          reader->met_threads + MAX_ABANDONED;
    reader->delivered_mark = mark;
    waiters_settle_overdue(&reader->waiters, mark);
}

/* With millions of live blocks each event is a cache miss, which can start a few events early. */
bool reader_deliver(struct reader *reader, uint64_t mark)
{
    struct merge_batch batch;
    bool has_batch = merge_take(&reader->merge, mark, &batch);

    waiters_announce_chunks(
        &reader->waiters, has_batch ? MIN(CHUNKS_PER_ANNOUNCEMENT, reader->merge.backlog / 4) : 0);
    if (!has_batch)
        look_for_losses(reader, mark);
    for (size_t i = 0, hinted = 0; i < batch.count; i++) {
        for (; hinted < MIN(batch.count, i + PREFETCH_LEAD); hinted++) {
            const struct record *coming = &batch.records[hinted].header;

            if (coming->type <= WIRE_REALLOC_ENDED &&
                !reader->host->prefetch(reader->process, coming->address))
                hinted = batch.count;
        }
        handle_record(reader, &batch.records[i]);
    }
    return has_batch;
}

void reader_free(struct reader *reader)
{
    free_lanes(reader);
    if (reader->rules.space)
        rule_copy_end(&reader->rules);
    lane_stacks_free(&reader->stacks);
    word_map_free(&reader->outer_tids);
    word_map_free(&reader->remapping_threads);
    vector_free(&reader->change.libraries);
}
