/*
 * Finds pointers at offsets that are no multiple of eight, as packed structures have them. Most
 * such bytes are the halves of two other values, so only a block's exact start counts.
 */
#pragma once

#include "scan/block_finder.h"

enum {
    PACKED_MARGIN = 24 /* bytes past the end that may be read, whatever they hold */
};

struct packed_pointer {
    uint64_t address;
    uint32_t target;
};

typedef VECTOR(struct packed_pointer) packed_pointers;

/* Adds them in order. `bytes` holds the memory from `address` on, which is a multiple of eight. */
void packed_find(const struct block_finder *finder, uint64_t address, const void *bytes,
                 size_t size, packed_pointers *found);
