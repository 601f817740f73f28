#include "stack/unwinder.h"

void unwinder_walk(struct unwind_cursor cursor, unwind_reader *read, void *memory,
                   struct address_space *rules, struct walked_stack *walked)
{
    enum unwind_outcome outcome = UNWIND_MOVED;

    while (outcome == UNWIND_MOVED && walked->count < STACK_MAX_FRAMES) {
        union unwind_rule rule = address_space_rule(rules, cursor.pc);

        if (rule.frame)
            walked->frames[walked->count++] = rule.frame;
        outcome = unwind_step(&cursor, rule, read, memory);
    }
    if (outcome != UNWIND_COMPLETE)
        walked->frames[walked->count++] = 0;
}
