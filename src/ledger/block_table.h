/*
 * The heap blocks of one process by address: all live ones, and the most recently closed ones. Both
 * share one table, so an event takes one lookup. A zeroed table is empty.
 */
#pragma once

#include "base/vector.h"
#include "base/word_map.h"
#include "ledger/event.h"

enum {
    BLOCK_SITE_BITS = 29
};

struct block {
    uint64_t address;
    uint64_t size : 48;
    uint64_t id : 48;
    uint32_t site : BLOCK_SITE_BITS; /* of a closed block: its place in the history */
    uint32_t live : 1;
    uint32_t closed : 1;
    uint32_t newest : 1; /* its thread has not allocated since */
} __attribute__((packed, aligned(8)));

_Static_assert(sizeof(struct block) == 24, "memory per live block follows from this");

struct closed_block {
    uint64_t address;
    uint32_t site;
    struct stack_id closed_at;
    uint32_t older; /* a ring through entry 0 */
    uint32_t newer;
};

struct block_table {
    /*
     * A small map for each region of addresses. Neighbouring blocks share one that is in the cache,
     * and growth neither stalls the ring nor doubles memory.
     */
    struct word_map regions;
    VECTOR(struct closed_block) history;
    uint32_t unused_history; /* a list through `older` */
    size_t closed_count;
};

/* Pointers to blocks last until the table next changes. */
struct block *block_table_find(const struct block_table *table, uint64_t address);
/* The live block at `address`, or else a blank one. The address leaves the history. */
struct block *block_table_obtain(struct block_table *table, uint64_t address);
void block_table_close(struct block_table *table, struct block *block, struct stack_id stack,
                       size_t history_limit);
const struct closed_block *block_table_history(const struct block_table *table,
                                               const struct block *closed);
void block_table_forget_closed(struct block_table *table);
void block_table_prefetch(const struct block_table *table, uint64_t address);

/* The live block that holds `address` past its first byte. The first looks only a short way. */
const struct block *block_table_find_near(const struct block_table *table, uint64_t address);
const struct block *block_table_find_around(const struct block_table *table, uint64_t address);

struct block_cursor {
    size_t next_region;
    const struct word_map *blocks;
    size_t next_block;
};

/* Visits the live blocks, starting from a zeroed cursor. Returns NULL at the end. */
struct block *block_table_next(const struct block_table *table, struct block_cursor *cursor);

typedef void block_visitor(void *context, const struct block *block);

/* Visits live and closed blocks in order of address. `consume` empties the table as it goes. */
void block_table_visit_in_order(struct block_table *table, block_visitor *visitor, void *context,
                                bool consume);

void block_table_copy(struct block_table *copy, const struct block_table *table);
void block_table_free(struct block_table *table);
