#include "control/paused_thread.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/threads.h"

enum {
    VECTOR_STATE_WORDS = 2048
};

/*
 * For a thread that runs 32-bit code inside a 64-bit program, as under Wine, the register set has
 * another layout. The older requests always use the native one, but not every processor has them.
 */
static bool move_general_registers(uint32_t tid, struct general_registers *registers, bool is_write)
{
#ifdef PT_GETREGS
    return ptrace(is_write ? PTRACE_SETREGS : PTRACE_GETREGS, tid, 0, registers) == 0;
#else
    struct iovec place = {registers, sizeof(*registers)};

    return ptrace(is_write ? PTRACE_SETREGSET : PTRACE_GETREGSET, tid, NT_PRSTATUS, &place) == 0;
#endif
}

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

    if (!move_general_registers(state->tid, &registers, false))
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

void paused_thread_hide_interruption(const struct paused_thread *thread)
{
    struct general_registers registers;

    if (move_general_registers(thread->state.tid, &registers, false) &&
        arch_restart_interrupted_call(&registers))
        move_general_registers(thread->state.tid, &registers, true);
}
