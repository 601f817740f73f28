#include "source/buffer/merge.h"

#define READ(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

enum {
    PREFETCH_WORDS = 64
};

struct merged_lane {
    uint64_t order; /* that its next record claims to have, which is checked as that is taken */
    bool has_next;
    uint32_t number;
    const uint64_t *words; /* of its chunk */
    uint32_t chunk_number;
    uint32_t at;
    uint32_t filled;     /* as the chunk last had it */
    uint64_t next_order; /* no record of this lane may have a lower one */
};

void merge_begin(struct merge *merge, struct buffer *buffer, uint32_t backlog, uint32_t epoch)
{
    *merge = (struct merge){buffer, backlog, .mark = buffer_mark(epoch)};
    buffer->mark = merge->mark;
}

static bool spoil(struct merge *merge)
{
    merge->is_spoilt = true;
    return false;
}

uint64_t merge_mark(struct merge *merge)
{
    uint64_t mark = READ(merge->buffer->next_order);

    if (READ(merge->buffer->mark) != merge->mark || mark < merge->taken ||
        mark >> BUFFER_ORDER_BITS)
        spoil(merge);
    return mark;
}

static bool enter_chunk(struct merge *merge, struct merged_lane *lane, uint32_t number)
{
    lane->chunk_number = number;
    lane->at = lane->filled = 0;
    if (number - 1 >= buffer_chunk_count(merge->backlog))
        return spoil(merge);
    lane->words = merge->buffer->chunks[number - 1].words;
    return READ(merge->buffer->chunks[number - 1].mark) == merge->mark || spoil(merge);
}

static void find_new_lanes(struct merge *merge)
{
    uint32_t begun = READ(merge->buffer->begun_lanes);

    for (uint32_t number = 0; begun != merge->begun_lanes && number < BUFFER_LANES; number++) {
        uint32_t first = READ(merge->buffer->first_chunks[number]);

        if (!first || (merge->is_known[number / 64] >> number % 64 & 1))
            continue;

        struct merged_lane *lane = vector_push(&merge->lanes, memory_zeroed(1, sizeof(*lane)));
        merge->is_known[number / 64] |= UINT64_C(1) << number % 64;
        lane->number = number;
        enter_chunk(merge, lane, first);
    }
    merge->begun_lanes = begun;
}

/* Returns whether the lane has words that have not been read. */
static bool look_for_more(struct merge *merge, struct merged_lane *lane)
{
    while (!merge->is_spoilt && merge->read_chunks < merge->last_of_round) {
        struct chunk *chunk = &merge->buffer->chunks[lane->chunk_number - 1];
        uint32_t next = READ(chunk->next);

        lane->filled = READ(chunk->filled);
        if (lane->filled > CHUNK_WORDS || lane->filled < lane->at ||
            READ(chunk->mark) != merge->mark)
            return spoil(merge);
        if (lane->filled > lane->at || !next)
            return lane->filled > lane->at;
        chunk->mark = 0;
        merge->read_chunks++;
        vector_push(&merge->finished, lane->chunk_number);
        enter_chunk(merge, lane, next);
    }
    return false;
}

static inline bool peek(struct merge *merge, struct merged_lane *lane)
{
    lane->has_next = lane->at < lane->filled || look_for_more(merge, lane);
    if (lane->has_next)
        lane->order = READ(lane->words[lane->at]) & ((UINT64_C(1) << BUFFER_ORDER_BITS) - 1);
    return lane->has_next;
}

static inline bool take_next(struct merge *merge, struct merged_lane *lane,
                             struct merged_record *record)
{
    const uint64_t *words = &lane->words[lane->at];
    const struct record *header = &record->header;

    if (lane->filled - lane->at < RECORD_WORDS)
        return spoil(merge);
    /* Each length leads to the next, and another processor has written them all. */
    __builtin_prefetch(words + PREFETCH_WORDS);
    memcpy(&record->header, words, sizeof(*header));
    __asm__ volatile("" ::: "memory");
    if (header->words > lane->filled - lane->at - RECORD_WORDS || header->added > header->words ||
        header->type >= RECORD_TYPE_COUNT || header->order != lane->order ||
        header->check != record_check(lane->order, header->address, header->size) ||
        (header->type < RECORD_LIBRARY ? lane->order < lane->next_order : lane->order != 0))
        return spoil(merge);
    record->words = words + RECORD_WORDS;
    record->lane = lane->number;
    lane->at += RECORD_WORDS + header->words;
    if (header->type < RECORD_LIBRARY) {
        lane->next_order = lane->order + 1;
        merge->taken++;
    }
    return true;
}

static void sift_down(struct merge *merge, size_t index)
{
    struct merged_lane **heap = merge->heap.items;
    struct merged_lane *moved = heap[index];

    for (size_t child; (child = 2 * index + 1) < merge->heap.count; index = child) {
        child += child + 1 < merge->heap.count && heap[child + 1]->order < heap[child]->order;
        if (moved->order <= heap[child]->order)
            break;
        heap[index] = heap[child];
    }
    heap[index] = moved;
}

static void begin_round(struct merge *merge, uint64_t bound)
{
    merge->bound = bound;
    merge->last_of_round = merge->read_chunks + 2 * (uint64_t)buffer_chunk_count(merge->backlog);
    merge->heap.count = 0;
    find_new_lanes(merge);
    VECTOR_FOR_EACH(each, &merge->lanes) {
        struct merged_lane *lane = *each;

        if (!merge->is_spoilt && (lane->has_next || peek(merge, lane)) && lane->order < bound)
            vector_push(&merge->heap, lane);
    }
    for (size_t index = merge->heap.count / 2; index-- > 0;)
        sift_down(merge, index);
}

static void give_back(struct merge *merge)
{
    if (!merge->finished.count)
        return;
    VECTOR_FOR_EACH(number, &merge->finished)
        merge->buffer->supply[merge->given++ & buffer_supply_mask(merge->backlog)] = *number;
    __atomic_store_n(&merge->buffer->given, merge->given, __ATOMIC_RELEASE);
    merge->finished.count = 0;
}

bool merge_take(struct merge *merge, uint64_t bound, struct merge_batch *batch)
{
    bool goes_on = true;

    batch->count = 0;
    /* A long list or copy can fill the buffer before its record has a number. */
    if (bound != merge->bound && (bound > merge->taken || READ(merge->buffer->is_starved)))
        begin_round(merge, bound);
    give_back(merge);
    while (goes_on && bound == merge->bound && merge->heap.count && !merge->is_spoilt) {
        struct merged_lane *lane = merge->heap.items[0];
        struct merged_record *record = &batch->records[batch->count];

        if (!take_next(merge, lane, record))
            break;
        goes_on = ++batch->count < MERGE_BATCH && record->header.type != RECORD_LOADER_CHANGED;
        if (!peek(merge, lane) || lane->order >= bound)
            merge->heap.items[0] = merge->heap.items[--merge->heap.count];
        if (merge->heap.count > 1)
            sift_down(merge, 0);
    }
    if (!batch->count)
        merge->bound = 0;
    return batch->count > 0;
}

bool merge_has_taken(const struct merge *merge, uint32_t lane, uint64_t order)
{
    VECTOR_FOR_EACH(each, &merge->lanes) {
        if ((*each)->number == lane)
            return order < (*each)->next_order;
    }
    return false;
}

void merge_free(struct merge *merge)
{
    VECTOR_FOR_EACH(lane, &merge->lanes)
        free(*lane);
    vector_free(&merge->lanes);
    vector_free(&merge->heap);
    vector_free(&merge->finished);
}
