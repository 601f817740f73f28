/* The registers that the kernel has saved for a task on arm64. */
#pragma once

#include "arch/aarch64/calls.bpf.h"

enum {
    FIRST_PRESERVED_VECTOR = 8,
    VECTOR_BYTES = 16,
};

static __always_inline __u64 user_stack_pointer(struct task_struct *task)
{
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

    return regs->sp;
}

/* A cursor at the instruction at which the current task has entered the kernel. */
static __always_inline struct unwind_cursor cursor_at_interruption(void)
{
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());

    return unwind_cursor_at((struct unwind_position){regs->pc, regs->sp, regs->regs[FRAME_POINTER],
                                                     regs->regs[LINK_REGISTER]});
}

/* A program's first thread sets its own, which the kernel learns when it next switches tasks. */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
    return BPF_CORE_READ(task, thread.uw.tp_value);
}

/* For a task's saved registers: whether it came by a system call, and not by a trap or interrupt.
 */
static __always_inline bool has_entered_by_call(struct pt_regs *regs)
{
    return regs->syscallno >= 0;
}

/* And whether that call has yet to put its result in the place of its first argument. */
static __always_inline bool is_inside_call(struct pt_regs *regs)
{
    return has_entered_by_call(regs) && regs->regs[0] == regs->orig_x0;
}

static __always_inline void copy_registers(struct wire_thread *record, struct task_struct *task,
                                           struct pt_regs *regs)
{
    const char *vectors = (const char *)&task->thread.uw.fpsimd_state;

    record->call = regs->syscallno;
    record->position = (struct unwind_position){regs->pc, regs->sp, regs->regs[FRAME_POINTER],
                                                regs->regs[LINK_REGISTER]};
    record->thread_pointer = task->thread.uw.tp_value;
    bpf_probe_read_kernel(record->registers, LINK_REGISTER * sizeof(__u64), regs);
#pragma unroll
    for (int i = 0; i < ARCH_WAITING_WORDS - LINK_REGISTER; i++)
        bpf_probe_read_kernel(&record->registers[LINK_REGISTER + i], sizeof(__u64),
                              vectors + (FIRST_PRESERVED_VECTOR + i) * VECTOR_BYTES);
}
