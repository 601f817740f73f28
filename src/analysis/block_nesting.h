/*
 * Which block of a pool lies in which other block, so that each byte is counted once. The blocks
 * are numbered through the heap's and then the pools'.
 */
#pragma once

#include "model/listed_block.h"

#define NESTING_NONE SIZE_MAX

struct nested_block {
    size_t outer; /* or NESTING_NONE */
    size_t block;
};

struct block_nesting {
    const block_list *heap;
    const any_block_list *pools;
    size_t count;
    VECTOR(struct nested_block) nested; /* by `outer` */
};

struct inner_blocks {
    const struct nested_block *items;
    size_t count;
};

/* Both are in order of address, and an outer block comes before those in it. */
struct block_nesting block_nesting_create(const block_list *heap, const any_block_list *pools);
void block_nesting_free(struct block_nesting *nesting);

struct inner_blocks block_nesting_inside(const struct block_nesting *nesting, size_t block);
uint64_t block_nesting_own_size(const struct block_nesting *nesting, size_t block);
