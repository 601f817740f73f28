/* The threads that wait in the gate: for a record of theirs to be served, or for a chunk. */
#pragma once

#include "source/buffer/merge.h"

/* A thread that waits for a record until the reader's caller lets it go on. */
struct waiter {
    uint32_t tid;
    uint32_t lane;
    uint64_t order;
    uint64_t since_ns;
    bool is_at_exit;
};

/* The caller sets `merge`, and zeroes the rest. */
struct waiters {
    struct merge *merge;
    VECTOR(struct waiter) list;
    uint64_t announced_chunks;
    uint32_t overdue_lane; /* plus one, or 0 */
    uint64_t overdue_order;
};

/* For a record that needs nothing more. */
void waiters_serve(const struct waiters *waiters, uint32_t lane, uint64_t order);
void waiters_add(struct waiters *waiters, struct waiter added);
/* Lets one of the list go on, and removes it. */
void waiters_release(struct waiters *waiters, struct waiter *waiter);
/* Tells of the chunks that have been given back, if those are more than `least`. */
void waiters_announce_chunks(struct waiters *waiters, uint64_t least);
/* Has them all look again whether memtrace still reads. */
void waiters_wake_all(const struct waiters *waiters);

/*
 * A stray write can hide a record, or the answer to it, and its thread would then wait for ever.
 * Call the first before taking a mark, and the second once all before the mark has been delivered.
 */
void waiters_note_overdue(struct waiters *waiters);
void waiters_settle_overdue(struct waiters *waiters, uint64_t mark);
