/*
 * The live blocks of all pools of one process. Blocks nest, so several can start at one address.
 * Pools are numbered by the caller. Copies of a table share what neither has changed. A zeroed
 * table is empty.
 */
#pragma once

#include "base/shared_map.h"
#include "model/listed_block.h"

struct pool_block {
    struct any_block block;
    uint32_t pool;
    uint32_t below; /* the next older one at this address; like the next two, an index or 0 */
    uint32_t older; /* in its pool */
    uint32_t newer;
};

struct pool_table {
    struct shared_array blocks; /* from index 1 on */
    uint32_t unused;            /* a list through `older` */
    size_t count;
    struct shared_map addresses;
    VECTOR(uint32_t) newest; /* of each pool */
};

/* No two blocks may have the same id. Pointers last until the table next changes. */
void pool_table_add(struct pool_table *table, uint32_t pool, struct any_block block);
void pool_table_remove(struct pool_table *table, const struct pool_block *block);
void pool_table_set_site(struct pool_table *table, const struct pool_block *block, uint32_t site);

/* The newest block at an address, which is the innermost, and then each before it. */
const struct pool_block *pool_table_find(const struct pool_table *table, uint64_t address);
const struct pool_block *pool_table_below(const struct pool_table *table,
                                          const struct pool_block *block);

/* The same through one pool. */
const struct pool_block *pool_table_newest(const struct pool_table *table, uint32_t pool);
const struct pool_block *pool_table_older(const struct pool_table *table,
                                          const struct pool_block *block);

void pool_table_copy(struct pool_table *copy, struct pool_table *table);
void pool_table_free(struct pool_table *table);
