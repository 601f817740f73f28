/* The x86-64 calling convention, as the probes see it. */
#pragma once

#include "walk.bpf.h"

static __always_inline void load_arguments(struct thread *thread, struct pt_regs *regs)
{
    thread->arguments[0] = regs->di;
    thread->arguments[1] = regs->si;
    thread->arguments[2] = regs->dx;
    thread->arguments[3] = regs->cx;
    thread->arguments[4] = regs->r8;
    thread->arguments[5] = regs->r9;
}

static __always_inline __u64 return_value(struct pt_regs *regs)
{
    return regs->ax;
}

/* Where the return address lies, at a probe inside a function's prologue. */
static __always_inline __u64 return_slot_at_entry(struct pt_regs *regs, union wire_cookie cookie)
{
    return regs->sp + (__u64)cookie.pushed_words * 8;
}

/* Where it lay, at a return probe. */
static __always_inline __u64 return_slot_after_return(struct pt_regs *regs)
{
    return regs->sp - 8;
}

static __always_inline void start_cursor(struct thread *thread, struct pt_regs *regs, __u64 slot)
{
    thread->window_size = 0;
    thread->cursor = (struct unwind_cursor){
        .sp = slot + 8,
        .bp.value = regs->bp,
        .bx.value = regs->bx,
    };
}

static __always_inline void walk_from_entry(struct wire_process *process, struct thread *thread,
                                            struct pt_regs *regs, __u64 slot)
{
    start_cursor(thread, regs, slot);
    read_stack(thread, slot, &thread->cursor.pc);
    thread->cursor.pc--;
    walk_stack(process, thread);
}

static __always_inline void walk_from_return(struct wire_process *process, struct thread *thread,
                                             struct pt_regs *regs)
{
    start_cursor(thread, regs, return_slot_after_return(regs));
    thread->cursor.pc = regs->ip - 1;
    fill_window(thread, regs->sp);
    walk_stack(process, thread);
}
