/*
 * Mappings by address, and blocks where an address inside one must find it. Any part of one can go,
 * so it is a set of pieces and lives until the last of them is gone. A zeroed table is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ledger/event.h"

struct mapping {
    uint64_t address;
    uint64_t size;
    uint64_t id;
    uint32_t site;
    uint32_t piece_count;

    /* Of a closed block, whose `id` counts the closings */
    uint64_t block_id;
    uint64_t block_size;
    struct stack_id closed_at;
};

struct range_table {
    void *root;
    size_t piece_count;
};

/* Told of each part that goes; `ended` is set for a mapping's last one. */
typedef void range_listener(void *context, const struct mapping *mapping, uint64_t bytes,
                            bool ended);
typedef void range_visitor(void *context, const struct mapping *mapping, uint64_t start,
                           uint64_t end);

/* The range must be free. */
void range_table_add(struct range_table *table, struct mapping mapping);
/* Puts it in the place of whatever is there, and takes it out with what is left of older ones. */
void range_table_put(struct range_table *table, struct mapping mapping);
void range_table_take(struct range_table *table, struct mapping mapping);

/* Removes [start, end) from the mappings whose id is at most `newest_id`. `listener` may be NULL.
 */
void range_table_remove(struct range_table *table, uint64_t start, uint64_t end, uint64_t newest_id,
                        range_listener *listener, void *context);
struct mapping *range_table_find(const struct range_table *table, uint64_t address);
/* Visits the pieces in order of address. */
void range_table_visit(const struct range_table *table, range_visitor *visitor, void *context);

void range_table_copy(struct range_table *copy, const struct range_table *table);
void range_table_free(struct range_table *table);
