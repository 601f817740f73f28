/*
 * The walk that most calls take: a few new frames of fixed size, and then remembered ones that have
 * no base to check. It needs no register but the stack pointer, and is inlined into each caller.
 */
#pragma once

#include "gate/recorder/lanes.h"

#pragma GCC visibility push(hidden)

enum {
    PLAIN_WALK_FRAMES = 64 /* that it adds at most */
};

/* These are members of a record. They are few enough to be returned in a register. */
struct walk_result {
    uint16_t stack;
    uint16_t added;
    uint16_t kept;
    uint16_t edition;
};

ALWAYS_INLINE bool is_on_own_stack(const struct lane *lane, uint64_t sp)
{
    return sp - lane->stack_start < lane->stack_end - lane->stack_start;
}

ALWAYS_INLINE bool find_rule(const struct buffer *buffer, uint32_t mask, uint64_t pc,
                             union unwind_rule *rule)
{
    for (uint32_t probe = 0; probe < BUFFER_RULE_PROBES; probe++) {
        const struct buffer_rule *entry = &buffer->rules[buffer_rule_place(pc, probe, mask)];

        rule->bits = LOAD(entry->rule);

        uint64_t owner = LOAD(entry->check) ^ rule->bits;
        if (USUALLY(owner == pc))
            return true;
        if (!owner)
            break;
    }
    rule->bits = 0;
    return pc >> ARCH_ADDRESS_BITS;
}

ALWAYS_INLINE uint32_t rule_mask_of(const struct buffer *buffer)
{
    return LOAD(buffer->rule_mask) & BUFFER_MAX_RULE_MASK;
}

/* Returns the first frame from this one on that is no longer there, or `last`. */
ALWAYS_INLINE const struct walked_frame *confirm_plain_frames(const struct walked_frame *frame,
                                                              const struct walked_frame *last,
                                                              uint64_t end)
{
#define DIFFERENCE(each) walked_frame_difference(&(each), end)
    while (last - frame >= 4 && USUALLY(!(DIFFERENCE(frame[0]) | DIFFERENCE(frame[1]) |
                                          DIFFERENCE(frame[2]) | DIFFERENCE(frame[3]))))
        frame += 4;
    while (frame != last && USUALLY(!DIFFERENCE(*frame)))
        frame++;
#undef DIFFERENCE
    return frame;
}

/* As stacks_walk. If the result has no stack, that must do it, and nothing has changed. */
ALWAYS_INLINE struct walk_result plain_walk(struct lane *lane, uint64_t pc, uint64_t sp)
{
    const struct buffer *buffer = room_buffer(lane->room);
    const struct walked_frame *last = &lane->frames[WIRE_MAX_FRAMES];
    const struct walked_frame *old = &lane->frames[lane->innermost];
    const uint64_t end = lane->stack_end;

    if (SELDOM(lane->edition != LOAD_ACQUIRE(buffer->edition) || !is_on_own_stack(lane, sp) ||
               lane->innermost <= (lane->last_base | PLAIN_WALK_FRAMES)))
        return (struct walk_result){0};
    for (unsigned added = 0; added < PLAIN_WALK_FRAMES; added++) {
        uint32_t depth = (uint32_t)(end - sp);
        union unwind_rule rule;

        while (old->depth > depth)
            old++;
        if (old->depth == depth && old->return_address == pc + 1 && old != last) {
            const struct walked_frame *changed = confirm_plain_frames(old + 1, last, end);

            if (USUALLY(changed == last)) {
                lane_forget_stack(lane);
                lane->last_base = 0;
                return (struct walk_result){
                    RECORD_HAS_STACK | (lane->is_cut ? RECORD_STACK_IS_CUT : 0), (uint16_t)added,
                    (uint16_t)(last - old), (uint16_t)lane->edition};
            }
            old = changed + 1;
        }
        if (SELDOM(!find_rule(buffer, rule_mask_of(buffer), pc, &rule) ||
                   unwind_fixed_size(rule) - 1 >= depth))
            break;
        lane->frames[added] = walked_frame_at(pc, depth, rule);
        sp += unwind_fixed_size(rule);
        pc = unwind_code_address(*((const volatile uint64_t *)sp - unwind_return_depth(rule))) - 1;
    }
    return (struct walk_result){0};
}

#pragma GCC visibility pop
