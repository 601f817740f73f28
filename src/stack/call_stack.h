/* What a stack says about a call: whether the program has made it, or the allocator for itself. */
#pragma once

#include "stack/stack_store.h"

/*
 * Gives the event its stack, without the gate's frames, and for Python's objects also without the
 * interpreter's. It sets `internal` and `is_allocators_own`
 * by it. Memory that only serves the heap needs no stack, and gets none.
 */
void call_stack_attach(struct stack_store *stacks, const uint32_t *frames, size_t count,
                       struct event *event);

/*
 * For a sampled process's event whose stack is cut for lack of a copy. Only the stack could show
 * that a mapping serves the heap. Sets `internal` for one that may, and returns whether it has.
 */
bool call_stack_doubt_mapping(const struct stack_store *stacks, struct event *event);

/* Whether the call was made by a function that a spliced gate diverts, whose own call counts. */
bool call_stack_is_inner(const struct stack_store *stacks, const uint32_t *frames, size_t count);
