/* The stacks that a process has set up beside its threads' own: for fibers, and for signals. */
#pragma once

#include "base/span.h"
#include "base/word_map.h"
#include "wire/wire.h"

enum {
    MAX_SIDE_STACKS = 1 << 20 /* of each kind */
};

typedef WORD_MAP(struct side_stack) side_stack_map;

/* A zeroed one has none. */
struct side_stacks {
    side_stack_map fibers;  /* by their top; nothing tells when one ends */
    side_stack_map signals; /* by thread */
};

/* Takes in a call of makecontext or sigaltstack. Returns false if there is no room. */
bool side_stacks_note(struct side_stacks *stacks, const struct wire_milestone_call *call);
void side_stacks_end_thread(struct side_stacks *stacks, uint32_t tid);
/* For a child, whose one thread continues its parent's `parent_tid`. */
struct side_stacks side_stacks_fork(const struct side_stacks *parent, uint32_t parent_tid,
                                    uint32_t tid);
void side_stacks_free(struct side_stacks *stacks);

/* These two give an empty span for none. This one is for a fiber's outermost frame, at `sp`. */
struct span side_stacks_fiber_at(const struct side_stacks *stacks, uint64_t sp);
struct span side_stacks_for_signals(const struct side_stacks *stacks, uint32_t tid);
