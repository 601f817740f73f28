/*
 * Where BPF has no rule for a frame, it sends a copy of the rest of the stack ahead of the call.
 * These functions collect such copies, and finish the walks on them. A zeroed struct has none.
 */
#pragma once

#include "stack/unwinder.h"
#include "wire/records.h"

/* Threads interleave in the ring, so several copies can be on their way. */
struct stack_copies {
    VECTOR(struct stack_copy *) all;
};

void stack_copies_begin(struct stack_copies *copies, const struct wire_stack_registers *registers);
/* The page is read where it lies. Call stack_copies_save_pages before that memory is reused. */
void stack_copies_add_page(struct stack_copies *copies, const struct wire_stack_page *page);
void stack_copies_save_pages(struct stack_copies *copies);
/* Adds the rest of the call's stack to the frames that BPF has found, and discards its copy. */
void stack_copies_finish_walk(struct stack_copies *copies, const struct wire_call *call,
                              struct address_space *space, struct walked_stack *walked);
void stack_copies_free(struct stack_copies *copies);
