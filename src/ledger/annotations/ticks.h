/*
 * Counts allocations and frees between the calls of memtrace_frame, and keeps the worst such tick.
 * The first tick holds the program's start-up or began unseen, so it is left out.
 */
#pragma once

#include "ledger/heap/journal.h"

/* Of one site, in the present tick. */
struct tick_count {
    uint32_t site;
    uint64_t allocations;
    uint64_t frees;
};

/* The owner sets the journal, and zeroes the rest. */
struct ticks {
    struct journal *journal;
    VECTOR(struct tick_count) counts;
    uint64_t last_earlier_id; /* of the newest block when the present tick began */
};

/* The pointer lasts until the next call. */
struct tick_count *ticks_count_for(struct ticks *ticks, uint32_t site_index);
/* If the block was allocated in the present tick, that now counts for another site. */
void ticks_transfer(struct ticks *ticks, const struct any_block *block, uint32_t to,
                    struct weight weight);
/* Adds the counts to the figures of the journal and its sites, and begins the next tick. */
void ticks_end(struct ticks *ticks);
void ticks_free(struct ticks *ticks);
