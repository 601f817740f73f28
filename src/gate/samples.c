/*
 * A set of addresses without a lock. A counting filter answers nearly all frees with one load, and
 * buckets settle the rest. Where one is full it errs toward "sampled", which only costs a trap.
 *
 * No order is needed between threads: the program itself orders a block's allocation before its
 * free.
 */
#include "gate/gate.h"

enum {
    BUCKET_BITS = 14,
    BUCKET_ENTRIES = 7,
    EPOCH_SHIFT = 48,
};

#define ADDRESS_MASK ((UINT64_C(1) << EPOCH_SHIFT) - 1)

struct bucket {
    uint64_t entries[BUCKET_ENTRIES]; /* an address, with its epoch above it */
    uint64_t overflowed;              /* the epoch in which an address found no room */
} __attribute__((aligned(64)));

uint16_t samples_filter[FILTER_SLOTS];
static struct bucket buckets[1 << BUCKET_BITS];

static struct bucket *bucket_for(uintptr_t address)
{
    return &buckets[address * 0x9e3779b97f4a7c15ULL >> (64 - BUCKET_BITS)];
}

/* A count that has reached its top stays there. */
static void count(uintptr_t address, int step)
{
    uint16_t *slot = samples_filter_slot(address);
    uint16_t before = __atomic_load_n(slot, __ATOMIC_RELAXED);

    while (before / FILTER_ONE != UINT8_MAX &&
           !__atomic_compare_exchange_n(slot, &before,
                                        (before + step * FILTER_ONE) ^ samples_tag(address), true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static bool replace(uint64_t *entry, uint64_t before, uint64_t after)
{
    if (!__atomic_compare_exchange_n(entry, &before, after, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return false;
    if (before)
        count(before & ADDRESS_MASK, -1);
    return true;
}

/* The samples of earlier tracers make room, so attaching again needs no clean-up. */
void samples_add(uintptr_t address, uint64_t epoch)
{
    struct bucket *bucket = bucket_for(address);

    count(address, 1);
    for (size_t i = 0; i < BUCKET_ENTRIES && address <= ADDRESS_MASK; i++) {
        uint64_t entry = __atomic_load_n(&bucket->entries[i], __ATOMIC_RELAXED);

        if (entry >> EPOCH_SHIFT != epoch &&
            replace(&bucket->entries[i], entry, epoch << EPOCH_SHIFT | address))
            return;
    }
    __atomic_store_n(&bucket->overflowed, epoch, __ATOMIC_RELAXED);
}

bool samples_remove(uintptr_t address, uint64_t epoch)
{
    struct bucket *bucket = bucket_for(address);
    bool found = epoch && __atomic_load_n(&bucket->overflowed, __ATOMIC_RELAXED) == epoch;

    for (size_t i = 0; i < BUCKET_ENTRIES; i++) {
        uint64_t entry = __atomic_load_n(&bucket->entries[i], __ATOMIC_RELAXED);

        if ((entry & ADDRESS_MASK) == address && replace(&bucket->entries[i], entry, 0))
            found |= entry >> EPOCH_SHIFT == epoch;
    }
    return found;
}
