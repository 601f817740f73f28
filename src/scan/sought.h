/*
 * Finds out which of the program's mappings anything points into. They stay roots, and so change
 * no block's verdict.
 */
#pragma once

#include "scan/scan.h"

/* It starts zeroed, and then seeks nothing. */
struct sought {
    mapping_list pieces; /* in order of address; those that have been found are thinned out */
    word_set found;      /* by id */
    size_t thinned_at;   /* how many had been found by then */
    uint64_t lowest;
    uint64_t extent;  /* 0 once all are found */
    struct span high; /* see scan/tagged_word.h */
};

void sought_begin(struct sought *sought, const mapping_list *mappings);
/* `words` holds the memory from `address` on, or for an address of 0, registers. */
void sought_look_through(struct sought *sought, uint64_t address, const uint64_t *words,
                         size_t count);
/* Adds those that were not found to their sites in the scan, and frees the rest. */
void sought_end(struct sought *sought, struct scan *scan);
