#include "control/paused_thread.h"

#include "control/registers.h"
#include "model/thread_registers.h"

bool paused_thread_read_stopped(struct paused_thread *thread)
{
    struct thread_state *state = &thread->state;
    struct general_registers registers;
    uint64_t vectors[ARCH_MAX_VECTOR_WORDS];

    if (!registers_read(state->tid, &registers))
        return false;

    thread->is_stopped = true;
    thread_state_set_registers(state, &registers, vectors,
                               registers_read_set(state->tid, ARCH_VECTOR_SET, vectors));
    return true;
}

void paused_thread_note_waiting(struct paused_thread *thread, const struct wire_thread *surveyed)
{
    struct thread_state *state = &thread->state;

    /* Where the evidence is needed, the first registers are the arguments. */
    thread->evidence = (struct call_evidence){
        .was_seen = true, .sleeps = surveyed->sleeps, .call.number = (long)surveyed->call};
    memcpy(thread->evidence.call.arguments, surveyed->registers,
           sizeof(thread->evidence.call.arguments));
    state->is_still = state->is_in_call = true;
    state->call = (long)surveyed->call;
    state->position = surveyed->position;
    state->thread_pointer = surveyed->thread_pointer;
    state->registers.count = 0;
    vector_append(&state->registers, (const void *)surveyed->registers,
                  ARRAY_LENGTH(surveyed->registers));
}
