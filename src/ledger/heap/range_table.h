/*
 * Mappings by address, and blocks where an address inside one must find it. Any part of one can go,
 * so it is a set of pieces and lives until the last of them is gone. Copies of a table share
 * what neither has changed. A zeroed table is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/shared_map.h"
#include "model/event.h"

struct mapping {
    uint64_t address;
    uint64_t size;
    uint64_t id;
    uint32_t site : 31;
    uint32_t needs_no_pointer : 1; /* as in its event */

    /* Of a closed block, whose `id` counts the closings */
    struct stack_id closed_at;
    uint64_t block_id;
    uint64_t block_size;
};

struct range_table {
    struct piece *root;
    size_t piece_count;
    uint64_t last_serial;    /* each piece that is added takes the next */
    struct shared_map split; /* counts the pieces of the mappings that have several */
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

/*
 * Removes [start, end) from the mappings whose id is at most `newest_id`. `listener` may be NULL.
 */
void range_table_remove(struct range_table *table, uint64_t start, uint64_t end, uint64_t newest_id,
                        range_listener *listener, void *context);
/* Each piece has its own copy of its mapping. The pointer lasts until the table next changes. */
const struct mapping *range_table_find(const struct range_table *table, uint64_t address);
/* For a mapping that starts at `address` and is in one piece. */
void range_table_set_site(struct range_table *table, uint64_t address, uint32_t site);
/* Visits the pieces in order of address. */
void range_table_visit(const struct range_table *table, range_visitor *visitor, void *context);

void range_table_copy(struct range_table *copy, struct range_table *table);
void range_table_free(struct range_table *table);
