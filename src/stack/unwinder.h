/*
 * Walks a stack, or the rest of one, from a cursor. It does not know where the stack's words come
 * from.
 */
#pragma once

#include "stack/address_space.h"

/* Frame ids, innermost first. The last one is 0 if the stack is cut. */
struct walked_stack {
    size_t count;
    uint32_t frames[STACK_MAX_FRAMES + 1];
};

/* Adds to the frames that `walked` has already. `memory` is passed to `read`. */
void unwinder_walk(struct unwind_cursor cursor, unwind_reader *read, void *memory,
                   struct address_space *rules, struct walked_stack *walked);
