#include "gate/recorder/writer.h"

enum {
    RING_AT_CHUNKS = 32, /* memtrace otherwise reads on a timer */
    MAX_TRIES = 64,
    OVERDUE_ROUNDS = 8, /* its record may then have been overwritten */
};

static uint32_t count_waiting(struct buffer *buffer)
{
    int32_t count = (int32_t)(LOAD(buffer->fresh) - LOAD(buffer->begun_lanes) -
                              (LOAD(buffer->given) - LOAD(buffer->taken)));

    return count > 0 ? (uint32_t)count : 0;
}

bool writer_is_crowded(const struct lane *lane)
{
    return count_waiting(room_buffer(lane->room)) > lane->room->settings.backlog / 2;
}

/* Returns its number, or 0. A chunk that has been used costs no further memory. */
static uint32_t take_chunk(struct room *room, bool is_first)
{
    struct buffer *buffer = room_buffer(room);
    uint32_t backlog = room->settings.backlog;
    uint32_t number = 0;

    for (int try = 0; try < MAX_TRIES && !number; try++) {
        uint32_t taken = LOAD(buffer->taken);
        uint32_t fresh = LOAD(buffer->fresh);

        if ((int32_t)(LOAD_ACQUIRE(buffer->given) - taken) > 0) {
            number = LOAD(buffer->supply[taken & buffer_supply_mask(backlog)]);
            if (!__atomic_compare_exchange_n(&buffer->taken, &taken, taken + 1, false,
                                             __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
                number = 0;
        } else if (!is_first && fresh >= backlog + LOAD(buffer->begun_lanes)) {
            break;
        } else if (__atomic_compare_exchange_n(&buffer->fresh, &fresh, fresh + 1, false,
                                               __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            number = fresh + 1;
        }
    }
    return number <= buffer_chunk_count(backlog) ? number : 0;
}

static uint32_t await_chunk(struct lane *lane)
{
    struct room *room = lane->room;
    struct buffer *buffer = room_buffer(room);

    for (unsigned round = 0;; round++) {
        struct awaited_word progress = system_note_progress(buffer);
        uint32_t number = take_chunk(room, !lane->chunk);

        if (number)
            return number;
        if (!LOAD(buffer->is_starved)) {
            STORE(buffer->is_starved, true);
            system_ring(room);
        }
        if (!room->settings.may_wait || !system_wait(room, lane->epoch, progress, round))
            return 0;
    }
}

bool writer_turn(struct lane *lane)
{
    struct room *room = lane->room;
    struct buffer *buffer = room_buffer(room);
    uint32_t number = await_chunk(lane);

    if (!number)
        return false;

    struct chunk *previous = lane->chunk;
    struct chunk *chunk = &buffer->chunks[number - 1];
    chunk->mark = buffer_mark(lane->epoch);
    chunk->filled = chunk->next = 0;
    /* A call that is abandoned between these steps leaves the lane with no room to write to. */
    lane->filled = CHUNK_WORDS;
    STORE_RELEASE(
        *(previous ? &previous->next : &buffer->first_chunks[lane->number % BUFFER_LANES]), number);
    STORE(lane->chunk, chunk);
    STORE(lane->filled, 0);
    if (!previous)
        __atomic_add_fetch(&buffer->begun_lanes, 1, __ATOMIC_RELEASE);

    uint32_t waiting = count_waiting(buffer);
    if (waiting >= RING_AT_CHUNKS || waiting >= room->settings.backlog / 4)
        system_ring(room);
    /* A process that may not wait eases off instead, until memtrace catches up or calls are
     * dropped. */
    if (previous && !room->settings.may_wait && waiting > room->settings.backlog / 2)
        system_pause(room);
    return true;
}

struct receipt writer_ask(struct lane *lane, uint64_t order, const uint64_t *words, uint64_t pc,
                          uint64_t sp)
{
    struct buffer_wait *wait = &room_buffer(lane->room)->waits[lane->number % BUFFER_LANES];

    wait->saved_words = (uint64_t)words;
    wait->pc = pc;
    wait->sp = sp;
    STORE_RELEASE(wait->asked, order + 1);
    return (struct receipt){order + 1, wait, lane->room, lane->epoch};
}

void writer_await(struct receipt receipt, unsigned patience)
{
    struct buffer *buffer = room_buffer(receipt.room);
    struct buffer_wait *wait = receipt.wait;

    system_ring(receipt.room);
    for (unsigned round = 0; patience ? round < patience : receipt.room->settings.may_wait;
         round++) {
        uint64_t served = LOAD_ACQUIRE(wait->served);
        struct awaited_word word = {(uint32_t *)&wait->served, (uint32_t)served, &wait->sleeps};

        if (round >= OVERDUE_ROUNDS) {
            STORE(wait->asked, receipt.served);
            STORE_RELEASE(buffer->overdue, (uint32_t)(wait - buffer->waits) + 1);
        }
        if (served >= receipt.served || !system_wait(receipt.room, receipt.epoch, word, round))
            return;
    }
}
