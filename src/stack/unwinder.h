/* Finishes, on a copy of the stack, the walks that BPF had no rule for. It starts zeroed. */
#pragma once

#include "stack/address_space.h"

/* Threads interleave in the ring, so several copies can be on their way. */
struct unwinder {
    VECTOR(struct stack_copy *) copies;
    uint32_t frames[WIRE_MAX_FRAMES + 1];
};

void unwinder_begin_copy(struct unwinder *unwinder, const struct wire_stack_registers *registers);
/* The page is read where it lies. Call unwinder_save_pages before that memory is reused. */
void unwinder_add_page(struct unwinder *unwinder, const struct wire_stack_page *page);
void unwinder_save_pages(struct unwinder *unwinder);

/* Leaves the whole stack in `unwinder->frames`, ending in 0 if it is cut. Returns its length. */
size_t unwinder_finish(struct unwinder *unwinder, struct address_space *space,
                       const struct wire_call *call);

void unwinder_free(struct unwinder *unwinder);
