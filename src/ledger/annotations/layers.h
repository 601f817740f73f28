/*
 * A pool's blocks may lie inside a heap block, and the ranges of one table cannot overlap. So an
 * index by address has one table for each of these two layers.
 */
#pragma once

#include "ledger/heap/journal.h"
#include "ledger/heap/range_table.h"

/* From the inner to the outer. */
enum layer {
    LAYER_POOLS,
    LAYER_HEAP,
    LAYER_COUNT,
};

static inline enum layer layer_of(const struct journal *journal, const struct any_block *block)
{
    return storage_is_pool(journal_site(journal, block->site)->storage) ? LAYER_POOLS : LAYER_HEAP;
}

/* A block of no size still takes up its address. */
static inline struct mapping range_of(const struct any_block *block)
{
    return (struct mapping){
        .address = block->address, .size = block->size ?: 1, .id = block->id, .site = block->site};
}
