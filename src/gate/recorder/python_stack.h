/*
 * Reads the Python frames of the calling thread. Only that thread changes them, and they keep their
 * code alive, so this needs no GIL. As with native frames, a record has only those that are new.
 */
#pragma once

#include "gate/python_hooks.h"
#include "gate/recorder/writer.h"

#pragma GCC visibility push(hidden)

/*
 * For a record whose native stack has just been walked. Returns whether it has Python frames, and
 * has then noted them in the lane.
 */
bool python_stack_walk(struct lane *lane, unsigned stack, size_t added, size_t kept);
/* Writes the words that python_stack_words has counted, and remembers those frames. */
void python_stack_write(struct lane *lane, uint64_t *words);
/* For a code object that is about to be freed. */
void python_stack_forget_code(uint64_t code);

ALWAYS_INLINE bool python_stack_is_wanted(void)
{
    return python_state.hooks.code_end_slot != 0;
}

ALWAYS_INLINE size_t python_stack_words(const struct lane *lane, const struct record *header)
{
    return header->stack & RECORD_HAS_PYTHON ? lane->python_added + 1 : 0;
}

#pragma GCC visibility pop
