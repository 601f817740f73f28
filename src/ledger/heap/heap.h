/*
 * ledger/heap/ accounts for what every process does: malloc's blocks, mappings, and bad frees. It
 * knows nothing of memtrace.h. Its files are in three layers, and each uses only those before it:
 *
 * - Containers: region_table, block_table, range_table, label_store and accounts.
 * - Records for blocks of any kind: group, journal and findings.
 * - The handlers of events: threads, heap_blocks, objects, mappings, bad_frees and mismatches.
 *
 * A handler calls nobody outside this folder but the journal's observer. Instead it lists what it
 * has changed, in the form below, and ledger.c passes that list on to ledger/annotations/.
 */
#pragma once

#include "model/event.h"
#include "model/listed_block.h"

enum heap_change_kind {
    HEAP_BLOCK_BEGAN,
    HEAP_BLOCK_ENDED,
    /* A realloc of the block has begun, so another thread may be given its memory at any time. */
    HEAP_BLOCK_RESIZING,
    /* Memory is in use again without a new block. Only the address and the size are set. */
    HEAP_RANGE_REUSED,
};

struct heap_change {
    enum heap_change_kind kind;
    struct stack_id closed_at; /* the call that made pointers to the block stale, or 0 */
    struct any_block block;
};

enum {
    /* The end of a realloc can end its old block, end another at its new address, and begin one. */
    MAX_HEAP_CHANGES = 3
};

/* What one event did, in order. */
struct heap_changes {
    size_t count;
    struct heap_change items[MAX_HEAP_CHANGES];
};

/* Returns the list's own copy of the block. */
static inline const struct any_block *heap_changes_add(struct heap_changes *changes,
                                                       enum heap_change_kind kind,
                                                       struct any_block block,
                                                       struct stack_id closed_at)
{
    struct heap_change *change = &changes->items[changes->count++];

    *change = (struct heap_change){kind, closed_at, block};
    return &change->block;
}

static inline void heap_changes_add_reuse(struct heap_changes *changes, uint64_t address,
                                          uint64_t size)
{
    heap_changes_add(changes, HEAP_RANGE_REUSED,
                     (struct any_block){.address = address, .size = size}, (struct stack_id){0});
}
