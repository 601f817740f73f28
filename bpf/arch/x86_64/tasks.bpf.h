/* The registers that the kernel has saved for a task on x86-64. */
#pragma once

#include "arch/x86_64/calls.bpf.h"

static __always_inline __u64 user_stack_pointer(struct task_struct *task)
{
    return BPF_CORE_READ((struct pt_regs *)bpf_task_pt_regs(task), sp);
}

/* A cursor at the instruction at which the current task has entered the kernel. */
static __always_inline struct unwind_cursor cursor_at_interruption(void)
{
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());

    return unwind_cursor_at((struct unwind_position){regs->ip, regs->sp, regs->bp, regs->bx});
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
    return BPF_CORE_READ(task, thread.fsbase);
}

/*
 * For a task's saved registers: whether it came by a system call, and not by a trap or interrupt.
 */
static __always_inline bool has_entered_by_call(struct pt_regs *regs)
{
    return (long)regs->orig_ax >= 0;
}

/* And whether that call has yet to give its result. */
static __always_inline bool is_inside_call(struct pt_regs *regs)
{
    enum {
        NO_RESULT_YET = -38 /* -ENOSYS */
    };

    return has_entered_by_call(regs) && (long)regs->ax == NO_RESULT_YET;
}

static __always_inline void copy_registers(struct wire_thread *record, struct task_struct *task,
                                           struct pt_regs *regs)
{
    record->call = (long)regs->orig_ax;
    record->position = (struct unwind_position){regs->ip, regs->sp, regs->bp, regs->bx};
    record->thread_pointer = task->thread.fsbase;
    copy_preserved_registers(record->registers, regs);
    record->registers[6] = regs->di;
    record->registers[7] = regs->si;
    record->registers[8] = regs->dx;
    record->registers[9] = regs->r10;
    record->registers[10] = regs->r8;
    record->registers[11] = regs->r9;
}
