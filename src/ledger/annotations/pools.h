/* The calls of a program's own allocators. Each block ends exactly once. */
#pragma once

#include "ledger/annotations/indexes.h"
#include "ledger/annotations/threads.h"
#include "ledger/heap/heap_blocks.h"

/* The owner sets the pointers, and zeroes the rest. */
struct pools {
    struct journal *journal;
    const struct heap_blocks *heap; /* to recognize a block of malloc's that is given to a pool */
    struct findings *findings;
    struct misuses *misuses;
    struct indexes *indexes;

    struct pool_table table;
    uint64_t live_bytes;
    bool is_incomplete; /* a call was refused, so an unknown block proves nothing */
};

/* For memtrace_alloc and memtrace_alloc_many. `pool` is NULL if its name was of no use. */
void pools_begin_allocation(struct pools *pools, struct annotated_thread *thread, const char *pool,
                            const struct event *event);
/* Adds a block of the allocation that the thread began last. */
void pools_add(struct pools *pools, const struct annotated_thread *thread, uint64_t address,
               uint64_t size);
/* For the calls that free, cancel or move blocks. `name` is NULL if it was of no use. */
void pools_change(struct pools *pools, const char *name, const struct event *event);
/* The innermost block of the pool that starts there, or NULL. It lasts until the next change. */
const struct any_block *pools_find(const struct pools *pools, const char *name, uint64_t address);
void pools_cancel_all(struct pools *pools, const char *name);
/* Counts a call that cannot be followed. */
void pools_refuse(struct pools *pools, enum misuse misuse);

/* Lists the live blocks in order of address, and outer ones first. */
void pools_list_blocks(const struct pools *pools, any_block_list *blocks);

void pools_inherit(struct pools *child, struct pools *parent);
void pools_free(struct pools *pools);
