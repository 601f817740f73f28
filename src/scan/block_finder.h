/* Finds the block that a word points into, in constant time for all but large blocks. */
#pragma once

#include "base/word_map.h"
#include "scan/graph.h"

struct block_finder {
    const block_list *blocks;
    uint64_t lowest;
    uint64_t extent;
    struct word_map pages; /* the blocks near each page */
    VECTOR(struct large_block) large;
};

struct large_block {
    uint64_t address;
    uint32_t index;
};

void block_finder_init(struct block_finder *finder, const block_list *blocks);
bool block_finder_search(const struct block_finder *finder, uint64_t word, struct edge *edge);
void block_finder_free(struct block_finder *finder);

static inline bool block_finder_find(const struct block_finder *finder, uint64_t word,
                                     struct edge *edge)
{
    return word - finder->lowest < finder->extent && block_finder_search(finder, word, edge);
}
