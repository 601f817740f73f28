/* Tells which stack a paused thread runs on, by walking it to its outermost frame. */
#pragma once

#include "inspect/inspection.h"

/* If neither member is set, the stack is unknown. */
struct stack_origin {
    bool is_own;
    struct span fiber;
};

typedef WORD_MAP(struct known_rule) known_rules;

/* `rules` is a cache for one inspection. It starts zeroed, and the caller frees it. */
struct stack_origin stack_origin_find(struct inspection *inspection,
                                      const struct paused_thread *thread, known_rules *rules);

/* In a shared one. A static program's libc cannot be told from its other code. */
bool stack_origin_is_in_libc(const struct inspection *inspection, uint64_t pc);
