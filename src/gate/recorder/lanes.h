/*
 * A thread finds its lane by its thread pointer, and a later thread that gets the same pointer
 * takes the lane over. While its own lane is in use, as in a signal handler, or if there is none
 * left, it borrows a spare one for the call.
 */
#pragma once

#include "arch/walked_frame.h"
#include "gate/recorder/system.h"

#pragma GCC visibility push(hidden)

enum {
    LANE_OPEN_CALLS = 4
};

struct walked_python_frame {
    uint64_t address;
    uint64_t code; /* these two as the frame had them */
    uint64_t position;
    uint64_t bits; /* of its union python_frame */
};

struct lane {
    uint64_t thread_pointer;
    uint64_t user; /* the stack pointer of the call that is using the lane, or 0 */
    struct room *room;
    uint32_t epoch;
    uint32_t tid;
    uint32_t number;

    /* For writer.h */
    uint32_t filled;
    struct chunk *chunk; /* or NULL */

    /* For stacks.h. All between these two can be read, while the thread runs between them. */
    uint64_t stack_start;
    uint64_t stack_end;
    uint32_t edition;   /* of the rules by which the frames were found */
    uint16_t innermost; /* the index of the first frame that is remembered */
    uint16_t last_base; /* no frame beyond this index has a base */
    bool is_cut;

    /* For calls.c */
    uint8_t untimed; /* passes through the gate since the last one that was timed */
    bool has_lost_return;
    bool has_dropped_call; /* as it began, which is before the gap that it leaves */
    bool has_reentered;
    uint8_t open_count;
    uint16_t open_calls[LANE_OPEN_CALLS]; /* the indexes of their entries, the newest last */
    uint64_t freed_pointer;               /* its latest free, if it has not allocated since */
    uint64_t freed_from;
    const struct spliced_site *freed_by;

    /* For python_stack.h */
    uint32_t python_era;
    uint32_t python_count; /* of the frames that are remembered */
    uint32_t python_added; /* by the latest walk */
    uint32_t python_kept;
    bool is_python_cut;
    uint64_t python_slot;   /* where its thread keeps the interpreter's state */
    uint64_t python_thread; /* that state */

    /* The last stack ends at the last but one. A walk puts its new frames at the start. */
    struct walked_frame frames[WIRE_MAX_FRAMES + 1]
        __attribute__((aligned(sizeof(struct walked_frame))));
    struct walked_python_frame python_frames[PYTHON_MAX_FRAMES]; /* likewise, but up to the last */
};

_Static_assert(sizeof(struct lane) <= RECORDER_LANE_BYTES, "memtrace has mapped room for it");

/* NULL if the recorder sleeps, or if it has had to count a drop. */
struct lane *lane_take_slowly(struct room *room, uint32_t epoch, uint64_t user);

ALWAYS_INLINE struct lane *lane_numbered(struct room *room, uint32_t number)
{
    return (struct lane *)((char *)room + RECORDER_LANES_OFFSET +
                           (size_t)(number % BUFFER_LANES) * RECORDER_LANE_BYTES);
}

ALWAYS_INLINE uint32_t lane_read_tid(const struct room *room, uint64_t thread_pointer)
{
    return *(const volatile uint32_t *)(thread_pointer + room->settings.tid_offset);
}

/* `user` is an address in the caller's frame. */
ALWAYS_INLINE struct lane *lane_take(const void *user)
{
    uint32_t epoch = LOAD_ACQUIRE(recorder_epoch);
    struct room *room = LOAD(recorder_room);

    if (!epoch)
        return NULL;
    if (USUALLY(!LOAD_ACQUIRE(room->settings.may_lack_thread_pointer))) {
        uint64_t thread_pointer = arch_thread_pointer();
        struct lane *lane =
            lane_numbered(room, room->lane_numbers[lane_table_place(thread_pointer, 0)]);

        if (USUALLY(lane->thread_pointer == thread_pointer && !LOAD(lane->user))) {
            STORE(lane->user, (uint64_t)user);
            __atomic_signal_fence(__ATOMIC_SEQ_CST);
            if (USUALLY(lane->epoch == epoch && lane->tid == lane_read_tid(room, thread_pointer) &&
                        LOAD(room_buffer(room)->keeper) == room->settings.keeper))
                return lane;
            STORE(lane->user, 0);
        }
    }
    return lane_take_slowly(room, epoch, (uint64_t)user);
}

ALWAYS_INLINE void lane_give_back(struct lane *lane)
{
    STORE_RELEASE(lane->user, 0);
}

ALWAYS_INLINE bool lane_is_spare(const struct lane *lane)
{
    return lane->number < BUFFER_SPARE_LANES;
}

ALWAYS_INLINE void lane_forget_stack(struct lane *lane)
{
    lane->innermost = WIRE_MAX_FRAMES;
}

ALWAYS_INLINE void lane_count_drop(struct room *room)
{
    __atomic_add_fetch(&room_buffer(room)->drops, 1, __ATOMIC_RELAXED);
}

#pragma GCC visibility pop
