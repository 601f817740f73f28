/* The blocks of the malloc family in one running process, and the events that change them. */
#pragma once

#include "ledger/heap/block_table.h"
#include "ledger/heap/heap.h"
#include "ledger/heap/threads.h"

/*
 * Finding the block around an address may take a search of the whole table. A storm of bad frees
 * would then stall the ring, so searches are paid for with credit, which other events earn.
 */
enum {
    FIRST_SEARCH_CREDIT = 1 << 25,
    SEARCH_CREDIT_PER_EVENT = 4,
};

/* The owner sets the journal and the credit, and zeroes the rest. */
struct heap_blocks {
    struct journal *journal;
    struct block_table table;
    uint64_t live_count;    /* which counts a sample as one block */
    uint64_t search_credit; /* in entries of the table */
    uint64_t
        doubted_id; /* a block up to this id may have been freed unseen, and its place reused */
    word_set allocators_sites; /* where the allocator takes blocks for itself, each plus one */
};

/*
 * These two return false if a block went unrecorded because the limit of live blocks was reached.
 * The new block gets the scope in `context`, which is NULL in a process that has no labels.
 */
bool heap_blocks_allocate(struct heap_blocks *blocks, struct heap_thread *thread,
                          const struct event *event, const struct labels *context,
                          struct heap_changes *changes);
bool heap_blocks_end_realloc(struct heap_blocks *blocks, struct heap_thread *thread,
                             const struct event *event, const struct labels *context,
                             struct heap_changes *changes);

/* These two return whether a block was live at the event's address. */
bool heap_blocks_close(struct heap_blocks *blocks, const struct event *event,
                       struct heap_changes *changes);
bool heap_blocks_begin_realloc(struct heap_blocks *blocks, struct heap_thread *thread,
                               const struct event *event, struct heap_changes *changes);

/* Finds the live block that starts at `address`. */
bool heap_blocks_find(const struct heap_blocks *blocks, uint64_t address, struct any_block *found);
/* The same for one that holds `address` past its first byte. It may miss a large one. */
bool heap_blocks_find_container(struct heap_blocks *blocks, uint64_t address,
                                struct any_block *found);
/* A block must be live at `address`. The caller moves its figures in the accounts. */
void heap_blocks_set_site(struct heap_blocks *blocks, uint64_t address, uint32_t site);
bool heap_blocks_is_allocators_own(const struct heap_blocks *blocks, const struct block *live);

void heap_blocks_inherit(struct heap_blocks *child, struct heap_blocks *parent);
void heap_blocks_free(struct heap_blocks *blocks);
