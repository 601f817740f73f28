/*
 * Finds the blocks that words point into, by a table of two levels. A hash finds the zone of
 * addresses, and the zone's slots, each for an equal part of it, narrow the search to a few blocks.
 */
#pragma once

#include "arch/arch.h"
#include "base/span.h"
#include "base/word_map.h"
#include "model/graph.h"

enum {
    FINDER_BATCH_WORDS = 64,
    FINDER_TRACT_BITS = 32,
    FINDER_TRACTS = 1 << (ARCH_ADDRESS_BITS - FINDER_TRACT_BITS),
};

struct wide_block {
    uint64_t address;
    uint32_t index;
};

struct block_finder {
    const block_list *blocks;
    uint64_t lowest;
    uint64_t extent;
    struct span high; /* see scan/tagged_word.h */
    /* Without their top bits, text and noise often lie within the extent, but in no such tract. */
    bool tract_has_blocks[FINDER_TRACTS];
    WORD_MAP(struct finder_zone) zones; /* those in which a block starts */
    VECTOR(uint32_t) slots;             /* of all zones: how many blocks start before each */
    /* Blocks that a word can point into without their being the last to start in its zone. */
    VECTOR(struct wide_block) wide;
};

struct found_pointer {
    uint32_t word; /* its index in the batch */
    struct edge edge;
};

void block_finder_init(struct block_finder *finder, const block_list *blocks);
/*
 * Looks up at most FINDER_BATCH_WORDS words together, so that their cache misses overlap. Fills
 * `found` with those that point into a block, in order, and returns their number.
 */
size_t block_finder_find(const struct block_finder *finder, const uint64_t *words, size_t count,
                         struct found_pointer *found);
void block_finder_free(struct block_finder *finder);
