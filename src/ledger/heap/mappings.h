/* The anonymous and shared memory of one running process, from mmap, sbrk, shmat and their kin. */
#pragma once

#include "ledger/heap/heap.h"
#include "ledger/heap/range_table.h"
#include "ledger/heap/threads.h"

/* The owner sets the journal, and zeroes the rest. */
struct mappings {
    struct journal *journal;
    struct range_table own;        /* the program's, which the accounts count */
    struct range_table allocators; /* what the allocator has taken, which only a scan needs */

    /* Mappings are numbered apart from blocks, since when libc maps depends on timing. */
    uint64_t last_id;
    uint64_t inherited_id; /* mappings up to this one came from the parent */
};

void mappings_map(struct mappings *mappings, const struct event *event,
                  struct heap_changes *changes);
void mappings_unmap(struct mappings *mappings, const struct event *event,
                    struct heap_changes *changes);
void mappings_begin_remap(struct mappings *mappings, struct heap_thread *thread,
                          const struct event *event);
void mappings_end_remap(struct mappings *mappings, struct heap_thread *thread,
                        const struct event *event, struct heap_changes *changes);
void mappings_detach(struct mappings *mappings, const struct event *event);
void mappings_move_break(struct mappings *mappings, const struct event *event);

void mappings_inherit(struct mappings *child, struct mappings *parent);
void mappings_free(struct mappings *mappings);
