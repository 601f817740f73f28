/*
 * The addresses of a gate's sampled blocks that are live, as a set without a lock. A counting
 * filter answers nearly all frees with one load, and buckets settle the rest. Where one is full it
 * errs toward "sampled", which only costs a trap.
 *
 * No order is needed between threads: the program itself orders a block's allocation before its
 * free. A zeroed set is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* A slot of the filter stands for 64 KiB, so that a whole heap's slots stay in the cache. */
    FILTER_SHIFT = 16,
    FILTER_SLOTS = 1 << 16,
    FILTER_ONE = 1 << 8,
    FILTER_TAG_SHIFT = 4,
    SAMPLES_BUCKET_BITS = 14,
    SAMPLES_BUCKET_ENTRIES = 7,
    SAMPLES_EPOCH_SHIFT = 48,
};

#define SAMPLES_ADDRESS_MASK ((UINT64_C(1) << SAMPLES_EPOCH_SHIFT) - 1)

struct samples_bucket {
    uint64_t entries[SAMPLES_BUCKET_ENTRIES]; /* an address, with its epoch above it */
    uint64_t overflowed;                      /* the epoch in which an address found no room */
} __attribute__((aligned(64)));

struct samples {
    /* A slot has the number of its samples in the high byte, and the XOR of their tags in the low.
     */
    uint16_t filter[FILTER_SLOTS];
    struct samples_bucket buckets[1 << SAMPLES_BUCKET_BITS];
};

static inline uint16_t *samples_filter_slot(struct samples *samples, uintptr_t address)
{
    return &samples->filter[(uint32_t)address >> FILTER_SHIFT];
}

static inline uint8_t samples_tag(uintptr_t address)
{
    return (uint8_t)(address >> FILTER_TAG_SHIFT ^ address >> (FILTER_TAG_SHIFT + 8));
}

/*
 * True if the slot has several samples, or one with this tag. It takes a single branch, since in a
 * large heap the processor cannot foresee which slots are in use. A spliced gate's stubs do the
 * same in machine code.
 */
static inline bool samples_may_hold(struct samples *samples, uintptr_t address)
{
    unsigned slot = __atomic_load_n(samples_filter_slot(samples, address), __ATOMIC_RELAXED);

    return (slot ^ (uint8_t)~samples_tag(address)) >= 2 * FILTER_ONE - 1;
}

static inline struct samples_bucket *samples_bucket_for(struct samples *samples, uintptr_t address)
{
    return &samples->buckets[address * 0x9e3779b97f4a7c15ULL >> (64 - SAMPLES_BUCKET_BITS)];
}

/* A count that has reached its top stays there. */
static inline void samples_count(struct samples *samples, uintptr_t address, int step)
{
    uint16_t *slot = samples_filter_slot(samples, address);
    uint16_t before = __atomic_load_n(slot, __ATOMIC_RELAXED);

    while (before / FILTER_ONE != UINT8_MAX &&
           !__atomic_compare_exchange_n(slot, &before,
                                        (before + step * FILTER_ONE) ^ samples_tag(address), true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static inline bool samples_replace(struct samples *samples, uint64_t *entry, uint64_t before,
                                   uint64_t after)
{
    if (!__atomic_compare_exchange_n(entry, &before, after, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return false;
    if (before)
        samples_count(samples, before & SAMPLES_ADDRESS_MASK, -1);
    return true;
}

/* The samples of earlier tracers make room, so attaching again needs no clean-up. */
static inline void samples_add(struct samples *samples, uintptr_t address, uint64_t epoch)
{
    struct samples_bucket *bucket = samples_bucket_for(samples, address);

    samples_count(samples, address, 1);
    for (size_t i = 0; i < SAMPLES_BUCKET_ENTRIES && address <= SAMPLES_ADDRESS_MASK; i++) {
        uint64_t entry = __atomic_load_n(&bucket->entries[i], __ATOMIC_RELAXED);

        if (entry >> SAMPLES_EPOCH_SHIFT != epoch &&
            samples_replace(samples, &bucket->entries[i], entry,
                            epoch << SAMPLES_EPOCH_SHIFT | address))
            return;
    }
    __atomic_store_n(&bucket->overflowed, epoch, __ATOMIC_RELAXED);
}

/* Never false for an address that was added in this epoch. */
static inline bool samples_remove(struct samples *samples, uintptr_t address, uint64_t epoch)
{
    struct samples_bucket *bucket = samples_bucket_for(samples, address);
    bool found = epoch && __atomic_load_n(&bucket->overflowed, __ATOMIC_RELAXED) == epoch;

    for (size_t i = 0; i < SAMPLES_BUCKET_ENTRIES; i++) {
        uint64_t entry = __atomic_load_n(&bucket->entries[i], __ATOMIC_RELAXED);

        if ((entry & SAMPLES_ADDRESS_MASK) == address &&
            samples_replace(samples, &bucket->entries[i], entry, 0))
            found |= entry >> SAMPLES_EPOCH_SHIFT == epoch;
    }
    return found;
}
