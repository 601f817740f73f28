#include "control/paused_thread.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

#include "control/registers.h"

enum {
    VECTOR_STATE_WORDS = 2048
};

static void add_vector_registers(struct thread_state *state)
{
    uint64_t words[VECTOR_STATE_WORDS];
    struct iovec place = {words, sizeof(words)};

    if (ptrace(PTRACE_GETREGSET, state->tid, (long)arch_vector_register_set, &place) == 0)
        vector_append(&state->registers, words, place.iov_len / sizeof(words[0]));
}

bool paused_thread_read_stopped(struct paused_thread *thread)
{
    struct thread_state *state = &thread->state;
    struct general_registers registers;

    if (!registers_read(state->tid, &registers))
        return false;

    struct thread_place place = arch_thread_place(&registers);
    state->is_still = thread->is_stopped = true;
    state->position = place.position;
    state->is_in_call = place.is_in_call;
    state->thread_pointer = place.thread_pointer;
    state->registers.count = 0;
    vector_append(&state->registers, registers.words, ARRAY_LENGTH(registers.words));
    /* Only code that was interrupted outside a system call can have pointers in these. */
    if (!state->is_in_call)
        add_vector_registers(state);
    return true;
}

void paused_thread_note_waiting(struct paused_thread *thread, const struct wire_thread *surveyed)
{
    struct thread_state *state = &thread->state;

    state->is_still = state->is_in_call = true;
    state->position = surveyed->position;
    state->thread_pointer = surveyed->thread_pointer;
    state->registers.count = 0;
    vector_append(&state->registers, (const void *)surveyed->registers,
                  ARRAY_LENGTH(surveyed->registers));
}
