#include "control/paused_thread.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

#include "control/registers.h"
#include "model/thread_registers.h"

static void add_vector_registers(struct thread_state *state)
{
    uint64_t words[ARCH_MAX_VECTOR_WORDS];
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

    thread->is_stopped = true;
    if (thread_state_set_registers(state, &registers))
        add_vector_registers(state);
    return true;
}

void paused_thread_note_waiting(struct paused_thread *thread, const struct wire_thread *surveyed)
{
    struct thread_state *state = &thread->state;

    state->is_still = state->is_in_call = true;
    state->call = (long)surveyed->call;
    state->position = surveyed->position;
    state->thread_pointer = surveyed->thread_pointer;
    state->registers.count = 0;
    vector_append(&state->registers, (const void *)surveyed->registers,
                  ARRAY_LENGTH(surveyed->registers));
}
