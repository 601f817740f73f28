/* The live blocks that a program leaks on purpose, as it says by memtrace.h or to LeakSanitizer. */
#pragma once

#include "ledger/annotations/pool_table.h"
#include "ledger/heap/heap_blocks.h"

/* It starts zeroed. It has at most one entry for each live block. */
struct ignored_blocks {
    struct shared_map ids;
};

void ignored_add(struct ignored_blocks *ignored, const struct any_block *block);
/* The block of a pool that starts at the address, or else the heap's that holds it, if any. */
void ignored_add_at(struct ignored_blocks *ignored, const struct pool_table *pools,
                    struct heap_blocks *heap, uint64_t address);
/* For a block that has ended. */
void ignored_remove(struct ignored_blocks *ignored, const struct any_block *block);
bool ignored_has(const struct ignored_blocks *ignored, uint64_t id);

void ignored_inherit(struct ignored_blocks *child, struct ignored_blocks *parent);
void ignored_free(struct ignored_blocks *ignored);
