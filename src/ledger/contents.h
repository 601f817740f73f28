/* What a ledger hands out for a scan or a look: every live block, and the memory around them. */
#pragma once

#include "base/span.h"
#include "model/listed_block.h"

struct annotations;
struct heap_blocks;
struct mappings;

struct ledger_contents {
    block_list blocks;          /* in order of address */
    any_block_list pool_blocks; /* only if asked for; in order of address, and outer ones first */
    VECTOR(uint64_t) allocators_blocks; /* the addresses of those that it has taken for itself */
    block_list pooled;        /* those of the pools that can get a verdict, in the same order */
    VECTOR(uint64_t) ignored; /* the addresses of blocks that are leaked on purpose */
    VECTOR(uint64_t) ignored_in_pools;
    span_list allocator_memory;
    mapping_list mappings; /* in order of address */
    touch_list touches;
    uint32_t site_count;
    span_list freed; /* listed only if some calls went unseen */
    bool seen_all;
    bool dropped;
};

struct ledger_contents contents_list_mappings(const struct mappings *mappings);
/* Adds all but `pool_blocks`. `annotations` may be NULL. `consume` empties the table of blocks. */
void contents_add_blocks(struct ledger_contents *contents, struct heap_blocks *blocks,
                         const struct mappings *mappings, const struct annotations *annotations,
                         bool consume);
void ledger_contents_free(struct ledger_contents *contents);
