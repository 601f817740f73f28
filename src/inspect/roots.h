/*
 * Decides what a scan starts from. All of a process's memory is a root, except what is known not to
 * be: a mistake then hides a leak, and does not invent one.
 */
#pragma once

#include "inspect/inspect.h"

/* What the ledger knows about memory outside the blocks. */
struct heap_knowledge {
    const span_list *allocator_memory;
    const span_list *freed;
    const mapping_list *mappings;
    bool whole_heap_known;
    bool distrust; /* blocks may be missing from the ledger, so no memory is known to be free */
    const span_list *walked; /* the allocator's, as a look has found it; may be NULL */
};

/* It may set the image's `unread`. */
struct scan_plan roots_plan(const struct inspection *inspection, const struct heap_knowledge *heap);
