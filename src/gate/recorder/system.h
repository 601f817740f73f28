/*
 * What the recorder needs from outside itself. It makes system calls only off the usual path, and
 * none once the process may have a seccomp filter that memtrace has not read.
 */
#pragma once

#include "gate/awaited.h"
#include "wire/lane_lookup.h"
#include "wire/recorder.h"

#pragma GCC visibility push(hidden)

#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define SELDOM(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define APART __attribute__((noinline))
#define COLD __attribute__((noinline, cold))

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELAXED)
#define STORE_RELEASE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)

/* The start of the recorder's room. Its lanes and the buffer follow. */
struct room {
    volatile struct recorder_settings settings;
    uint32_t owned_lanes;
    uint16_t lane_numbers[LANE_TABLE_PLACES] __attribute__((aligned(LANE_TABLE_OFFSET)));
};

_Static_assert(offsetof(struct room, lane_numbers) == LANE_TABLE_OFFSET, "BPF reads them");
_Static_assert(sizeof(struct room) <= RECORDER_LANES_OFFSET, "the lanes come after it");

/* The linker's script places these, and memtrace writes them. */
extern struct room *recorder_room;
extern uint32_t recorder_epoch;

ALWAYS_INLINE struct buffer *room_buffer(struct room *room)
{
    return (struct buffer *)((char *)room + RECORDER_BUFFER_OFFSET);
}

/* Whether the memtrace that has begun this epoch still reads the buffer. */
ALWAYS_INLINE bool room_is_read(struct room *room, uint32_t epoch)
{
    return LOAD(recorder_epoch) == epoch &&
           LOAD(room_buffer(room)->keeper) == room->settings.keeper;
}

/* Whether the page of this address can be read. False also if that cannot be found out. */
bool system_can_read(const struct room *room, uint64_t address);
/* Copies bytes that may not be there, and returns how many it could. A NUL ends a text early. */
size_t system_copy(const struct room *room, void *copy, uint64_t address, size_t size,
                   bool is_text);
/* Whether another tracer has had the kernel put this in the place of a return address. */
bool system_is_return_probe(const struct room *room, uint64_t address);
/* Copies memory that another thread may unmap meanwhile. Returns how much, which may be 0. */
size_t system_copy_unowned(const struct room *room, void *copy, uint64_t address, size_t size);
/* Whether this is a child of vfork, or may be. */
bool system_is_borrower(const struct room *room);
/* Clears the bit that a memtrace which has gone has left in a semaphore. */
void system_lower_if_unread(volatile uint16_t *semaphore);
/* Has memtrace read the buffer soon. */
void system_ring(struct room *room);

/* A futex in the buffer, as the caller has seen it before it found that it must wait. */
struct awaited_word {
    uint32_t *place;
    uint32_t seen;
    uint32_t *sleeps; /* tells memtrace that a change takes a system call */
};

/* It changes whenever memtrace has given chunks back. */
ALWAYS_INLINE struct awaited_word system_note_progress(struct buffer *buffer)
{
    return (struct awaited_word){&buffer->progress, LOAD_ACQUIRE(buffer->progress),
                                 &buffer->writer_sleeps};
}

/* Waits a moment. `round` counts the caller's waits so far. Returns false if memtrace has gone. */
bool system_wait(struct room *room, uint32_t epoch, struct awaited_word word, unsigned round);
/* Sleeps for less time than the traps of the calls in one chunk would take. */
void system_pause(struct room *room);
/* Sets a byte for each of these pages, whose lowest bit tells whether it is resident. */
bool system_find_resident(const struct room *room, uint64_t start, size_t pages, uint8_t *answers);
/* These two ask nothing under a seccomp filter, and then give false and 0. */
bool system_is_memory_file(const struct room *room, uint64_t descriptor);
uint64_t system_segment_size(const struct room *room, uint64_t segment);

enum system_clock {
    SYSTEM_FINE_CLOCK = 1,   /* CLOCK_MONOTONIC, which takes a system call on some machines */
    SYSTEM_COARSE_CLOCK = 6, /* CLOCK_MONOTONIC_COARSE, which never does */
};

/* 0 if there is no clock. */
ALWAYS_INLINE uint64_t system_time_ns(const struct room *room, enum system_clock clock)
{
    int (*read_clock)(int, uint64_t *) = (int (*)(int, uint64_t *))room->settings.clock;
    uint64_t time[2] = {0, 0};

    if (USUALLY(read_clock))
        read_clock(clock, time);
    return time[0] * 1000000000 + time[1];
}

ALWAYS_INLINE uint32_t system_time(const struct room *room)
{
    return (uint32_t)(system_time_ns(room, SYSTEM_COARSE_CLOCK) >> BUFFER_TIME_SHIFT);
}

#pragma GCC visibility pop
