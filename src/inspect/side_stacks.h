/* The stacks that a process has set up beside its threads' own: for fibers, and for signals. */
#pragma once

#include "base/span.h"
#include "base/word_map.h"

enum {
    MAX_SIDE_STACKS = 1 << 20 /* of each kind */
};

typedef WORD_MAP(struct side_stack) side_stack_map;

/* A zeroed one has none. */
struct side_stacks {
    side_stack_map fibers;  /* by their top; nothing tells when one ends */
    side_stack_map signals; /* by thread */
};

/*
 * These two return whether there was room. An empty span says that the thread has no signal stack.
 */
bool side_stacks_add_fiber(struct side_stacks *stacks, struct span span);
bool side_stacks_set_for_signals(struct side_stacks *stacks, uint32_t tid, struct span span);
void side_stacks_end_thread(struct side_stacks *stacks, uint32_t tid);
/* For a child, whose one thread continues its parent's `parent_tid`. */
struct side_stacks side_stacks_fork(const struct side_stacks *parent, uint32_t parent_tid,
                                    uint32_t tid);
void side_stacks_free(struct side_stacks *stacks);

/* The stack of the fiber whose outermost frame is at `sp`, or an empty span. */
struct span side_stacks_fiber_at(const struct side_stacks *stacks, uint64_t sp);
/* The thread's signal stack, or an empty span. */
struct span side_stacks_for_signals(const struct side_stacks *stacks, uint32_t tid);
