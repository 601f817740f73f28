/* Decides what a free or a realloc proves when no block is live at its address. */
#pragma once

#include "ledger/heap/findings.h"
#include "ledger/heap/heap_blocks.h"
#include "ledger/heap/mappings.h"

struct bad_frees {
    struct heap_blocks *blocks;
    const struct mappings *mappings;
    struct findings *findings;
};

/* `foreign` is a live block of some other allocator at the event's address, or NULL. */
void bad_frees_judge(struct bad_frees *judge, const struct event *event,
                     const struct any_block *foreign);
