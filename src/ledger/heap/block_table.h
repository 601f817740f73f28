/*
 * The heap blocks of one process by address: all live ones, and the most recently closed ones. Both
 * are in one table, so an event takes one lookup. Copies of a table share what neither has changed.
 * A zeroed table is empty.
 */
#pragma once

#include "ledger/heap/region_table.h"
#include "model/event.h"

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
    uint32_t newest : 1; /* its thread has not allocated since, in the process that made it */
} __attribute__((packed, aligned(8)));

_Static_assert(sizeof(struct block) == 24, "memory per live block follows from this");

struct closed_block {
    uint64_t address;
    uint32_t site;
    struct stack_id closed_at;
    uint32_t older; /* like the next, an index in the history, or 0 at the end */
    uint32_t newer;
    uint32_t era; /* the table's, when it was closed */
} __attribute__((packed, aligned(4)));

struct block_table {
    struct region_table regions;
    struct shared_array history; /* of struct closed_block */
    uint32_t oldest_closed;
    uint32_t newest_closed;
    uint32_t unused_history; /* a list through `older` */
    size_t closed_count;
    /*
     * Closed blocks of earlier eras count as forgotten, but stay until newer ones push them out.
     * Removing them at once would copy every region that has one, in each child that forgets.
     */
    uint32_t era;
};

/* Pointers to blocks last until the table next changes or is copied. */
const struct block *block_table_find(const struct block_table *table, uint64_t address);
/* The live block at `address`, for writing or closing, or else NULL. */
struct block *block_table_change(struct block_table *table, uint64_t address);
/* The live block at `address`, or else a blank one. The address leaves the history. */
struct block *block_table_obtain(struct block_table *table, uint64_t address);
void block_table_close(struct block_table *table, struct block *block, struct stack_id stack,
                       size_t history_limit);
/* For a live block that is not to be remembered as closed. */
void block_table_remove(struct block_table *table, uint64_t address);
const struct closed_block *block_table_history(const struct block_table *table,
                                               const struct block *closed);
void block_table_forget_closed(struct block_table *table);
void block_table_prefetch(const struct block_table *table, uint64_t address);

/* The live block that holds `address` past its first byte. The first looks only a short way. */
const struct block *block_table_find_near(const struct block_table *table, uint64_t address);
const struct block *block_table_find_around(const struct block_table *table, uint64_t address);

typedef void block_visitor(void *context, const struct block *block);

/* Visits live and closed blocks in order of address. `consume` empties the table as it goes. */
void block_table_visit_in_order(struct block_table *table, block_visitor *visitor, void *context,
                                bool consume);

void block_table_copy(struct block_table *copy, struct block_table *table);
void block_table_free(struct block_table *table);
