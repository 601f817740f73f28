/* From a thread's registers to its state, in the same way for ptrace and for a core file. */
#pragma once

#include "arch/threads.h"
#include "model/thread_state.h"

/*
 * Makes it a still thread with these registers. Returns whether the caller should add the vector
 * registers: only code that was interrupted outside a system call can have pointers in those.
 */
static inline bool thread_state_set_registers(struct thread_state *state,
                                              const struct general_registers *registers)
{
    struct thread_place place = arch_thread_place(registers);

    state->is_still = true;
    state->position = place.position;
    state->is_in_call = place.is_in_call;
    state->call = place.call;
    state->thread_pointer = place.thread_pointer;
    state->registers.count = 0;
    vector_append(&state->registers, registers->words, ARRAY_LENGTH(registers->words));
    return !state->is_in_call;
}
