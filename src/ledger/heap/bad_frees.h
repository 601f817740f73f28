/* Decides what a free or a realloc proves when no block is live at its address. */
#pragma once

#include "ledger/heap/findings.h"
#include "ledger/heap/heap_blocks.h"
#include "ledger/heap/mappings.h"

/*
 * Finding the block around an address may take a search of the whole table. A storm of bad frees
 * would then stall the ring, so searches are paid for with credit, which other events earn.
 */
enum {
    FIRST_SEARCH_CREDIT = 1 << 25,
    SEARCH_CREDIT_PER_EVENT = 4,
};

struct bad_frees {
    const struct heap_blocks *blocks;
    const struct mappings *mappings;
    struct findings *findings;
    uint64_t search_credit; /* in entries of the block table */
};

/* `foreign` is a live block of some other allocator at the event's address, or NULL. */
void bad_frees_judge(struct bad_frees *judge, const struct event *event,
                     const struct any_block *foreign);
