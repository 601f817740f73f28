/*
 * Merges a thread's Python frames into its native stack. Each native frame of the interpreter's
 * evaluator runs the Python frames up to the next entry, and those follow it as its callers.
 */
#pragma once

#include "stack/python_codes.h"
#include "stack/unwinder.h"

struct python_stack {
    size_t count;
    bool is_cut;
    struct python_call calls[PYTHON_MAX_FRAMES]; /* innermost first */
};

void python_stack_merge(const struct python_stack *python, const struct stack_store *stacks,
                        struct walked_stack *walked);
