/* memtrace_tag gives a heap block, a pool's block or a mapping an origin and a type. */
#pragma once

#include "ledger/annotations/indexes.h"
#include "ledger/annotations/misuses.h"
#include "ledger/heap/heap_blocks.h"
#include "ledger/heap/mappings.h"

/* Tags are labels of a block's site, so this only says where blocks are found and recorded. */
struct tags {
    struct journal *journal;
    struct heap_blocks *heap;
    struct mappings *mappings;
    struct pool_table *pools;
    struct misuses *misuses;
    struct indexes *indexes;
};

void tags_apply(const struct tags *tags, const struct event *event);

/*
 * Finds the block whose tags apply to an address: the innermost one with an origin that holds it,
 * or else a pool's block that starts there, the mapping around it, or a heap block that starts
 * there.
 */
bool tags_find_block(const struct tags *tags, uint64_t address, struct any_block *block);
