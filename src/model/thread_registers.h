/* From a thread's registers to its state, in the same way for ptrace and for a core file. */
#pragma once

#include "arch/threads.h"
#include "model/thread_state.h"

/*
 * Makes it a still thread with these registers. It may reorder `vectors`: code that makes a system
 * call can have pointers only in those that a function must preserve.
 */
static inline void thread_state_set_registers(struct thread_state *state,
                                              const struct general_registers *registers,
                                              uint64_t *vectors, size_t vector_count)
{
    struct thread_place place = arch_thread_place(registers);

    state->is_still = true;
    state->position = place.position;
    state->is_in_call = place.is_in_call;
    state->call = place.call;
    state->thread_pointer = place.thread_pointer;
    state->registers.count = 0;
    vector_append(&state->registers, registers->words, ARRAY_LENGTH(registers->words));
    vector_append(&state->registers, vectors,
                  state->is_in_call ? arch_keep_preserved_vectors(vectors, vector_count)
                                    : vector_count);
}
