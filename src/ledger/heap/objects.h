/*
 * The blocks of Python's own allocator, which are the pool of the name OBJECTS_POOL. Its frees are
 * never judged: it passes on those of larger blocks, and it may have been found at work.
 */
#pragma once

#include "ledger/heap/block_table.h"
#include "ledger/heap/journal.h"

/* The owner sets the journal, and zeroes the rest. */
struct objects {
    struct journal *journal;
    /* Most blocks are brief. Each starts here, and moves to the table when its place is needed. */
    struct block *young;
    struct block_table table;
    size_t live_count;
    uint64_t newest_id;
    uint64_t last_untracked; /* that was freed. If it was large, it goes on to `free`. */
    struct labels labels;    /* these two are set with the first block */
    struct labels_id labels_id;
    struct shared_array evidence; /* of the types at each site, by its id */
};

void objects_add(struct objects *objects, const struct event *event);
/* Returns whether the block was known. */
bool objects_remove(struct objects *objects, const struct event *event);
void objects_list(struct objects *objects, any_block_list *blocks);

/* Lists at most `limit` live blocks whose types would be worth knowing, from `*cursor` on. */
any_block_list objects_choose_specimens(struct objects *objects, uint32_t *cursor, size_t limit);
/* Counts the type of such a block if it is still live. `type` is NULL if it is no object. */
void objects_note_type(struct objects *objects, const struct any_block *block, const char *type);
/* The commonest type at a site, or NULL. */
const char *objects_commonest_type(const struct objects *objects, uint32_t site_id);

void objects_inherit(struct objects *child, struct objects *parent);
/* For when the process has ended. What is known of the types stays. */
void objects_settle(struct objects *objects);
void objects_free(struct objects *objects);
