/* The x86-64 calling convention, as the probes see it. */
#pragma once

#include "open_calls.bpf.h"
#include "walk.bpf.h"

/* The index must be a constant. */
static __always_inline __u64 argument_at(struct pt_regs *regs, int index)
{
    __u64 value = index == 0   ? regs->di
                  : index == 1 ? regs->si
                  : index == 2 ? regs->dx
                  : index == 3 ? regs->cx
                  : index == 4 ? regs->r8
                               : regs->r9;

    barrier_var(value);
    return value;
}

static __always_inline void load_arguments(struct thread *thread, struct pt_regs *regs)
{
#pragma unroll
    for (int i = 0; i < 6; i++)
        thread->arguments[i] = argument_at(regs, i);
}

static __always_inline __u64 return_value(struct pt_regs *regs, union wire_cookie cookie)
{
    __u64 value = 0;

    bpf_probe_read_kernel(&value, sizeof(value), (__u64 *)regs + cookie.result);
    return value;
}

/* Whether the branch at an exit probe goes the way that ends the call. */
static __always_inline bool is_leaving(struct pt_regs *regs, union wire_cookie cookie)
{
    __u64 flags = regs->flags;
    __u64 carry = flags & 1;
    __u64 parity = flags >> 2 & 1;
    __u64 zero = flags >> 6 & 1;
    __u64 sign = flags >> 7 & 1;
    __u64 overflow = flags >> 11 & 1;
    __u64 less = sign ^ overflow;
    /* A bit for each of jo, jb, je, jbe, js, jp, jl and jle. An odd code is the opposite one. */
    __u64 taken = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                  parity << 5 | less << 6 | (less | zero) << 7;

    return !cookie.condition || ((taken >> (cookie.condition >> 1 & 7)) ^ cookie.condition) & 1;
}

/* Where the return address lies. */
static __always_inline __u64 return_slot(struct pt_regs *regs, union wire_cookie cookie)
{
    __u64 by_frame = regs->bp + 8;
    __u64 by_stack = regs->sp + (__u64)cookie.pushed_words * 8;

    barrier_var(by_frame);
    barrier_var(by_stack);
    return cookie.has_frame ? by_frame : by_stack;
}

/* At an entry probe. */
static __always_inline struct caller_frame caller_frame(struct pt_regs *regs,
                                                        union wire_cookie cookie)
{
    struct caller_frame caller = {regs->bp, regs->bx};
    __u64 slot = return_slot(regs, cookie);

    if (cookie.bp_word)
        read_user_word(slot - (__u64)cookie.bp_word * 8, &caller.bp);
    if (cookie.bx_word)
        read_user_word(slot - (__u64)cookie.bx_word * 8, &caller.bx);
    return caller;
}

static __always_inline __u64 probe_address(struct pt_regs *regs)
{
    return regs->ip;
}

/* Points the cursor at the caller. */
static __always_inline void start_cursor(struct thread *thread, __u64 slot,
                                         struct caller_frame caller)
{
    __u64 return_address = 0;

    fill_window(thread, slot);
    read_window(thread, slot, &return_address);
    thread->cursor = (struct unwind_cursor){
        .pc = true_return_address(slot, return_address) - 1,
        .sp = slot + 8,
        .bp.value = caller.bp,
        .bx.value = caller.bx,
    };
}

static __always_inline void copy_preserved_registers(__u64 *values, struct pt_regs *regs)
{
    values[0] = regs->bx;
    values[1] = regs->bp;
    values[2] = regs->r12;
    values[3] = regs->r13;
    values[4] = regs->r14;
    values[5] = regs->r15;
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
    record->call = regs->orig_ax;
    record->position = (struct wire_position){regs->ip, regs->sp, regs->bp, regs->bx};
    record->thread_pointer = task->thread.fsbase;
    copy_preserved_registers(record->registers, regs);
    record->registers[6] = regs->di;
    record->registers[7] = regs->si;
    record->registers[8] = regs->dx;
    record->registers[9] = regs->r10;
    record->registers[10] = regs->r8;
    record->registers[11] = regs->r9;
}

/* At an entry probe, whose function's return address lies at `slot`. */
static __always_inline void copy_caller(struct wire_milestone_call *record, struct pt_regs *regs,
                                        __u64 slot)
{
    record->caller = (struct wire_position){.sp = slot + 8, .bp = regs->bp, .bx = regs->bx};
    read_user_word(slot, &record->caller.pc);
    record->caller.pc--;
    copy_preserved_registers(record->kept, regs);
#pragma unroll
    for (int i = 0; i < 6; i++)
        record->arguments[i] = argument_at(regs, i);
}
