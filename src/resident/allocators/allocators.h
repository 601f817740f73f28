/*
 * resident/allocators/ reads an allocator's own records in a process, to tell which memory is its
 * heap and how much of that it holds free. It needs no symbols, and calls nothing in the process.
 *
 * All that it reads is untrusted, and may change meanwhile. What it cannot make sense of costs
 * detail, and never more than a time that follows the process's size.
 */
#pragma once

#include "resident/pages/pages.h"

/* A program or a library that has an allocator in it. */
struct allocator_home {
    const char *name;   /* as in object/allocators.c */
    struct span extent; /* its code and its variables, as addresses in the process */
};

/* It starts zeroed. All amounts are resident bytes. */
struct heap_reading {
    span_list memory; /* merged: all that the allocator has taken, with its own records */
    bool knows_free;
    uint64_t free_bytes;
    uint64_t releasable_bytes; /* the whole pages of those, which it could give to the kernel */
    const char *gap;           /* what is not known and why, as a constant sentence, or NULL */
};

void jemalloc_read(struct resident_pages *pages, const struct allocator_home *home,
                   struct heap_reading *reading);
void tcmalloc_read(struct resident_pages *pages, const struct allocator_home *home,
                   struct heap_reading *reading);
void mimalloc_read(struct resident_pages *pages, const struct allocator_home *home,
                   struct heap_reading *reading);
