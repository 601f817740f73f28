/* Keeps what a later scan must know of a process's exits, execs, forks and stacks. */
#include <sys/uio.h>

#include "capture/state.h"

enum {
    MAX_STACK_BYTES = 256 << 10, /* that are read at a fork */
    LOWEST_BLOCK = 64 << 10,
};

/* After exit(), _exit is called from libc's frames, and the program's own end further up. */
static void note_last_call(struct capture *capture, struct process *process,
                           const struct wire_milestone_call *call)
{
    struct wire_milestone_call *ending = &process->ending_call;

    if (ending->milestone != WIRE_EXIT || ending->header.tid != call->header.tid)
        *ending = *call;
    ending->header.flags = call->header.flags;
    process->is_exiting = true;
    vector_push(&capture->exiting, process->pid);
}

void milestones_note(struct capture *capture, struct process *process,
                     const struct wire_milestone_call *call)
{
    switch (call->milestone) {
    case WIRE_EXIT:
    case WIRE_EXEC:
        process->ending_call = *call;
        process->awaits_exec_scan = call->milestone == WIRE_EXEC;
        break;
    case WIRE_LAST_CALL:
        note_last_call(capture, process, call);
        break;
    case WIRE_FORK:
        process->fork_call = *call;
        break;
    case WIRE_DESTROY_HEAP:
        process->scan_obstacle = "it has destroyed a heap of mimalloc, whose blocks still count as "
                                 "live and would look lost";
        break;
    default:
        if (!side_stacks_note(&process->side_stacks, call))
            string_list_add_once(&process->facts->notes,
                                 "reached the limit of 1,048,576 fibers' stacks; a stale pointer "
                                 "on a further one can hide a leak");
    }
}

static void keep_possible_pointers(address_list *kept, const __u64 *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (words[i] >= LOWEST_BLOCK && !(words[i] >> ARCH_ADDRESS_BITS))
            vector_push(kept, words[i]);
    }
}

/*
 * A child that will only exit has no more use for its callers' variables, and the compiler lets it
 * overwrite them. That loses nothing. Returns whether it has read the stack to its end.
 */
static bool read_fork_locals(struct process *child, const struct wire_milestone_call *call)
{
    AUTO_FREE __u64 *stack = memory_resize(NULL, 1, MAX_STACK_BYTES);
    ssize_t length =
        process_vm_readv((pid_t)child->pid, &(struct iovec){stack, MAX_STACK_BYTES}, 1,
                         &(struct iovec){(void *)call->caller.sp, MAX_STACK_BYTES}, 1, 0);

    if (length <= 0 || length == MAX_STACK_BYTES)
        return false;
    keep_possible_pointers(&child->fork_locals, call->kept, ARRAY_LENGTH(call->kept));
    keep_possible_pointers(&child->fork_locals, stack, (size_t)length / sizeof(*stack));
    return true;
}

void milestones_inherit(struct process *child, struct process *parent, uint32_t parent_tid)
{
    const struct wire_header *fork = &parent->fork_call.header;

    child->scan_obstacle = parent->scan_obstacle;
    child->side_stacks = side_stacks_fork(&parent->side_stacks, parent_tid, child->pid);
    child->facts->is_whole_fork = child->facts->from_start && fork->tid == parent_tid &&
                                  !(fork->flags & WIRE_AMONG_THREADS) &&
                                  read_fork_locals(child, &parent->fork_call);
    parent->fork_call.header.tid = 0;
}

void milestones_free(struct process *process)
{
    side_stacks_free(&process->side_stacks);
    vector_free(&process->fork_locals);
}
