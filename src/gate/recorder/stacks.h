/*
 * Walks a stack by the rules that memtrace has put into the buffer. It reads only between the stack
 * pointer and the end of the thread's own stack. Anywhere else, it asks the kernel about each page.
 *
 * Most calls share most of their stack with the thread's last. So the walk ends at the first frame
 * that is remembered, once it has checked that the return addresses beyond are still the same.
 */
#pragma once

#include "gate/recorder/plain_walk.h"
#include "gate/recorder/python_stack.h"
#include "gate/recorder/writer.h"

#pragma GCC visibility push(hidden)

/*
 * For the stack that starts at `caller`. It returns with the new frames at the start of the lane's.
 * Where a rule is missing it has sent a copy, or waited for the rule.
 */
struct walk_result stacks_walk(struct lane *lane, const struct unwind_position *caller);

ALWAYS_INLINE void stacks_describe(struct lane *lane, const struct unwind_position *caller,
                                   struct record *header)
{
    struct walk_result result = plain_walk(lane, caller->pc, caller->sp);

    if (SELDOM(!result.stack)) {
        struct unwind_position copy = *caller; /* so that the usual way need not store it */

        result = stacks_walk(lane, &copy);
    }
    /* greenlet frees a block in the middle of a switch, when the frames lead to garbage. */
    if (SELDOM(python_stack_is_wanted()) && header->type != WIRE_FREED &&
        python_stack_walk(lane, result.stack, result.added, result.kept) &&
        (header->type != WIRE_ANNOTATED || result.added + lane->python_added <= WIRE_MAX_FRAMES))
        result.stack |= RECORD_HAS_PYTHON;
    header->stack = (uint8_t)result.stack;
    header->added = result.added;
    header->kept = result.kept;
    header->edition = result.edition;
}

/* `header` may count words that lie before the frames. */
ALWAYS_INLINE struct record *stacks_begin_record(struct lane *lane, struct record *header)
{
    size_t before = header->words + python_stack_words(lane, header);
    struct record *place = writer_begin(lane, before + header->added);

    if (SELDOM(header->stack & RECORD_HAS_PYTHON) && place)
        python_stack_write(lane, (uint64_t *)(place + 1) + header->words);
    for (size_t i = 0; place && i < header->added; i++)
        ((uint64_t *)(place + 1))[before + i] = lane->frames[i].return_address;
    header->words = (uint16_t)(before + header->added);
    return place;
}

/* Call it once the record is sent, since memtrace remembers the same frames from then on. */
ALWAYS_INLINE void stacks_remember(struct lane *lane, const struct record *header)
{
    if ((header->stack & (RECORD_HAS_STACK | RECORD_STACK_IS_APART)) != RECORD_HAS_STACK)
        return;

    size_t innermost = WIRE_MAX_FRAMES - header->kept - header->added;
    for (size_t i = header->added; i-- > 0;)
        lane->frames[innermost + i] = lane->frames[i];
    lane->is_cut = header->stack & RECORD_STACK_IS_CUT;
    lane->innermost = (uint16_t)innermost;
}

/* Sends a call that has no other words than its frames. `caller` may be NULL. */
ALWAYS_INLINE bool stacks_send_call(struct lane *lane, const struct unwind_position *caller,
                                    struct record *header, uint64_t *order)
{
    header->time = system_time(lane->room);
    if (caller)
        stacks_describe(lane, caller, header);

    struct record *place = stacks_begin_record(lane, header);
    if (SELDOM(!place))
        return false;
    *order = writer_send(lane, place, header);
    stacks_remember(lane, header);
    return true;
}

#pragma GCC visibility pop
