/* Writes records to a lane that the caller has taken. */
#pragma once

#include "gate/recorder/lanes.h"

#pragma GCC visibility push(hidden)

/* What a thread needs to wait for a record after it has given its lane back. */
struct receipt {
    uint64_t served; /* what the lane's wait will have by then, or 0 if it is not to wait */
    struct buffer_wait *wait;
    struct room *room;
    uint32_t epoch;
};

/* Moves on to another chunk. If there is none, a launched command waits, and else it fails. */
bool writer_turn(struct lane *lane);
/* Whether most of the buffer waits to be read, so that it has no room for a copy of a stack. */
bool writer_is_crowded(const struct lane *lane);
/* For the record that has just been sent. `sp` and `pc` are where the thread is to go on. */
struct receipt writer_ask(struct lane *lane, uint64_t order, const uint64_t *words, uint64_t pc,
                          uint64_t sp);
/* Returns when memtrace has served the record, or will not. `patience` is in waits, or 0. */
void writer_await(struct receipt receipt, unsigned patience);

/* Room for a record and `words` after it, or NULL. The header is left to the caller. */
ALWAYS_INLINE struct record *writer_find_room(struct lane *lane, size_t words)
{
    if (SELDOM(!lane->chunk || lane->filled + RECORD_WORDS + words > CHUNK_WORDS) &&
        !writer_turn(lane))
        return NULL;
    return (struct record *)&lane->chunk->words[lane->filled];
}

/* The same for a call, which counts as dropped if there is no room. */
ALWAYS_INLINE struct record *writer_begin(struct lane *lane, size_t words)
{
    struct record *place = writer_find_room(lane, words);

    if (SELDOM(!place)) {
        lane_count_drop(lane->room);
        lane_forget_stack(lane);
    }
    return place;
}

ALWAYS_INLINE void writer_commit(struct lane *lane, size_t words)
{
    enum {
        WORDS_AHEAD = 48
    };

    lane->filled += RECORD_WORDS + words;
    STORE_RELEASE(lane->chunk->filled, lane->filled);
    /* memtrace's processor has had these lines last. */
    __builtin_prefetch(&lane->chunk->words[lane->filled] + WORDS_AHEAD, true);
}

/* Gives the record its number, which it returns. `header` lacks only what every record has. */
ALWAYS_INLINE uint64_t writer_send(struct lane *lane, struct record *place,
                                   const struct record *header)
{
    struct buffer *buffer = room_buffer(lane->room);
    /* It is read first, so that no gap is marked before a call that came before the drop. */
    uint32_t drops = (uint32_t)LOAD(buffer->drops);
    uint64_t order = __atomic_fetch_add(&buffer->next_order, 1, __ATOMIC_RELEASE);

    /* Member by member, since a copy of the whole would keep it out of the registers. */
    *(uint64_t *)place = order | (uint64_t)record_check(order, header->address, header->size)
                                     << BUFFER_ORDER_BITS;
    place->address = header->address;
    place->size = header->size;
    place->tid = lane->tid;
    place->drops = drops;
    place->time = header->time;
    place->flags = header->flags;
    place->type = header->type;
    place->stack = header->stack;
    place->words = header->words;
    place->added = header->added;
    place->kept = header->kept;
    place->edition = header->edition;
    writer_commit(lane, header->words);
    return order;
}

/* The same for a record that has no number. */
ALWAYS_INLINE void writer_send_part(struct lane *lane, struct record *place, struct record header)
{
    header.check = record_check(0, header.address, header.size);
    *place = header;
    writer_commit(lane, header.words);
}

#pragma GCC visibility pop
