/* The x86-64 calling convention, as the probes see it. */
#pragma once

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
    __u64 first_argument = argument_at(regs, 0);
    __u64 result = regs->ax;

    barrier_var(result);
    return cookie.action == WIRE_EXIT && cookie.pointer_argument == 0 ? first_argument : result;
}

/* Where the return address lies, at a probe inside a function's prologue. */
static __always_inline __u64 return_slot_at_entry(struct pt_regs *regs, union wire_cookie cookie)
{
    return regs->sp + (__u64)cookie.pushed_words * 8;
}

/* Where it lies at an exit probe, or lay at a return probe. */
static __always_inline __u64 return_slot_at_return(struct pt_regs *regs, union wire_cookie cookie)
{
    return cookie.action == WIRE_EXIT ? regs->sp : regs->sp - 8;
}

static __always_inline __u64 probe_address(struct pt_regs *regs)
{
    return regs->ip;
}

/* Points the cursor at the caller. A return probe finds the slot spent, and the caller in ip. */
static __always_inline void start_cursor(struct thread *thread, struct pt_regs *regs, __u64 slot,
                                         bool has_returned)
{
    __u64 return_address = has_returned ? regs->ip : 0;

    fill_window(thread, slot);
    if (!has_returned)
        read_window(thread, slot, &return_address);
    thread->cursor = (struct unwind_cursor){
        .pc = return_address - 1,
        .sp = slot + 8,
        .bp.value = regs->bp,
        .bx.value = regs->bx,
    };
}

static __always_inline void report_exit_call(struct thread *thread, struct pt_regs *regs,
                                             __u64 slot)
{
    struct wire_exit *record = (void *)thread->window;

    *record = (struct wire_exit){
        .header = {.type = WIRE_EXIT_CALLED, .slot = thread->call.header.slot, .tid = thread->tid},
        .sp = slot,
    };
    record->kept[0] = regs->bx;
    record->kept[1] = regs->bp;
    record->kept[2] = regs->r12;
    record->kept[3] = regs->r13;
    record->kept[4] = regs->r14;
    record->kept[5] = regs->r15;
    bpf_ringbuf_output(&ring, record, sizeof(*record), BPF_RB_NO_WAKEUP);
}
