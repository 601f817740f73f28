/* Tells which stack a paused thread runs on, by walking it to its outermost frame. */
#pragma once

#include "inspect/inspect.h"

/* If neither member is set, the stack is unknown. */
struct stack_origin {
    bool is_own;
    struct span fiber;
};

typedef WORD_MAP(struct known_rule) known_rules;

/* `rules` is a cache for one inspection. It starts zeroed, and the caller frees it. */
struct stack_origin stack_origin_find(const struct inspection *inspection,
                                      const struct thread_state *thread, known_rules *rules);

/* Whether `pc` is in a shared libc. A static program's libc cannot be told from its other code. */
bool stack_origin_is_in_libc(const struct process_image *image, uint64_t pc);
