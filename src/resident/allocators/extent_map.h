/*
 * jemalloc and tcmalloc divide their memory into extents, which are runs of pages with a record
 * each. A table of two levels leads from a page to its record: the root is one of the allocator's
 * variables, and points to leaves. This module finds that table, and lists the extents.
 *
 * A record is believed only if the table leads to it from its first page and from its last.
 */
#pragma once

#include "resident/allocators/heap_walk.h"

enum {
    EXTENT_MAX_RECORD_WORDS = 8 + 128
};

enum extent_use {
    EXTENT_UNREAD,
    EXTENT_IN_USE,   /* one large block, or many small ones of which some may be free */
    EXTENT_FREE,     /* the allocator can give it to the kernel */
    EXTENT_RETURNED, /* it has done so, or has never used it, though some may be resident */
};

struct extent {
    struct span span;
    uint64_t record;
    uint32_t free_bytes; /* of one in use: the resident bytes of its free blocks */
    uint8_t size_class;
    uint8_t use; /* an extent_use */
};

typedef VECTOR(struct extent) extent_list;

struct extent_format {
    unsigned page_bits; /* of the allocator's own pages */
    unsigned leaf_bits;
    unsigned root_bits;
    uint64_t record_mask; /* the bits of a leaf's entry that are the record's address */
    size_t record_words;
    struct span (*span_of)(const uint64_t *record, unsigned page_bits);
    /* Gets an extent with its span, and sets the rest. Returns false for an impossible record. */
    bool (*describe)(void *context, const uint64_t *record, struct extent *extent);
};

/* The caller sets walk, format and context, and zeroes the rest. */
struct extent_map {
    struct heap_walk *walk;
    const struct extent_format *format;
    void *context;
    uint64_t root;
    span_list leaves;
    /* Neighbouring entries that lead to one record. Each one's span ends with its last entry. */
    extent_list runs;
    extent_list extents; /* in order of address, and without overlaps */
    size_t second_reads; /* of single entries, for extents that changed while they were read */
    uint64_t last_slot;  /* the place in the root that the last of those has used */
    uint64_t last_leaf;
};

/* Finds the table and reads its runs. Returns false if there is none. */
bool extent_map_open(struct extent_map *map);
/* Reads the records into `extents`, and adds those to the walk's memory and sums. */
void extent_map_read(struct extent_map *map);
/* The extent in use that holds the whole block and has this size class, or NULL. */
const struct extent *extent_map_find_block(const struct extent_map *map, struct span block,
                                           unsigned size_class);
void extent_map_free(struct extent_map *map);
