#include "capture/scan_state.h"

#include <sys/syscall.h>

enum {
    MAX_STACK_BYTES = 256 << 10, /* that are read at a fork */
    LOWEST_BLOCK = 64 << 10,
};

/* After exit(), _exit is called from libc's frames, and the program's own frames end further up. */
static void note_last_call(struct scan_state *state, const struct milestone *call)
{
    struct milestone *ending = &state->ending_call;

    if (ending->kind != MILESTONE_EXIT || ending->tid != call->tid)
        *ending = *call;
    ending->is_among_threads = call->is_among_threads;
    state->is_exiting = true;
    state->exit_code = (uint8_t)call->arguments[0];
}

void scan_state_note(struct scan_state *state, const struct milestone *milestone,
                     struct process_facts *facts)
{
    bool had_room = true;

    switch (milestone->kind) {
    case MILESTONE_EXIT:
    case MILESTONE_EXEC:
        state->ending_call = *milestone;
        state->exec.is_awaited = milestone->kind == MILESTONE_EXEC;
        break;
    case MILESTONE_LAST_CALL:
        note_last_call(state, milestone);
        break;
    case MILESTONE_FORK:
        state->fork_call = *milestone;
        break;
    case MILESTONE_HEAP_DESTROYED:
        state->obstacle = "it has destroyed a heap of mimalloc, whose blocks still count as "
                          "live and would look lost";
        break;
    case MILESTONE_FIBER_MADE:
        had_room = side_stacks_add_fiber(&state->side_stacks, milestone->stack);
        break;
    case MILESTONE_SIGNAL_STACK_SET:
        had_room =
            side_stacks_set_for_signals(&state->side_stacks, milestone->tid, milestone->stack);
        break;
    case MILESTONE_PTRACE_REFUSED:
        break;
    }
    if (!had_room)
        string_list_add_once(&facts->notes,
                             "reached the limit of 1,048,576 fibers' stacks; a stale pointer "
                             "on a further one can hide a leak");
}

void scan_state_note_thread_exit(struct scan_state *state, uint32_t tid)
{
    state->ended_tids[state->ended_threads++ % RECENTLY_ENDED_THREADS] = tid;
}

static void keep_possible_pointers(address_list *kept, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (words[i] >= LOWEST_BLOCK && !(arch_untagged(words[i]) >> ARCH_WIDE_ADDRESS_BITS))
            vector_push(kept, words[i]);
    }
}

/*
 * A child that will only exit has no more use for its callers' variables, and the compiler lets it
 * overwrite them. The blocks that they held are no leak, so their values are kept from the moment
 * of the fork. Returns whether the stack could be read to its end.
 */
static bool read_fork_locals(struct scan_state *child, uint32_t pid, const struct milestone *call)
{
    AUTO_FREE uint64_t *stack = memory_resize(NULL, 1, MAX_STACK_BYTES);
    ssize_t length = proc_read_memory(pid, call->caller.sp, stack, MAX_STACK_BYTES);

    if (length <= 0 || length == MAX_STACK_BYTES)
        return false;
    keep_possible_pointers(&child->fork_locals, call->preserved, ARRAY_LENGTH(call->preserved));
    keep_possible_pointers(&child->fork_locals, stack, (size_t)length / sizeof(*stack));
    return true;
}

void scan_state_inherit(struct scan_state *child, struct process_facts *facts,
                        struct scan_state *parent, uint32_t parent_tid)
{
    struct milestone *fork = &parent->fork_call;

    child->obstacle = parent->obstacle;
    child->side_stacks = side_stacks_fork(&parent->side_stacks, parent_tid, facts->pid);
    facts->is_whole_fork = facts->from_start && fork->tid == parent_tid &&
                           !fork->is_among_threads && read_fork_locals(child, facts->pid, fork);
    fork->tid = 0;
}

static bool is_in_ending_call(const struct scan_state *state, enum scan_occasion occasion)
{
    const struct milestone *call = &state->ending_call;

    if (call->kind == MILESTONE_EXEC)
        return occasion == SCAN_BEFORE_EXEC;
    return call->caller.sp && (state->is_exiting || proc_is_in_call(call->tid, SYS_exit_group));
}

/*
 * Below the call of exit or exec lie only libc's frames, with stale pointers in their gaps. So the
 * thread is put back into the caller, and keeps only what that still has.
 */
static void rewind_to_caller(struct thread_state *thread, const struct milestone *call)
{
    thread->position = call->caller;
    thread->is_at_milestone = true;
    thread->registers.count = 0;
    vector_append(&thread->registers, call->preserved, ARRAY_LENGTH(call->preserved));
    if (call->kind == MILESTONE_EXEC)
        vector_append(&thread->registers, call->arguments, ARRAY_LENGTH(call->arguments));
}

void scan_state_complete_threads(const struct scan_state *state, enum scan_occasion occasion,
                                 thread_list *threads)
{
    bool is_ending = is_in_ending_call(state, occasion);

    VECTOR_FOR_EACH(thread, threads) {
        if (is_ending && thread->tid == state->ending_call.tid)
            rewind_to_caller(thread, &state->ending_call);
        for (size_t i = 0; i < RECENTLY_ENDED_THREADS; i++)
            thread->has_ended |= thread->tid == state->ended_tids[i];
    }
}

void scan_state_free(struct scan_state *state)
{
    side_stacks_free(&state->side_stacks);
    vector_free(&state->fork_locals);
}
