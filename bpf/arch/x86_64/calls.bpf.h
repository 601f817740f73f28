/* The x86-64 calling convention, as the probes see it. */
#pragma once

#include "arch/kernel.bpf.h"
#include "arch/x86_64/saved_registers.h"
#include "wire/wire.h"

/* The registers that a stack walk needs, as the caller had them. */
struct caller_frame {
    __u64 bp;
    __u64 bx;
};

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

/* At an exit probe. The cookie's `result` is the number of a word in struct pt_regs. */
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

/* Where the return address lies: above the words that the function has pushed, or above rbp. */
static __always_inline __u64 return_slot(struct pt_regs *regs, union wire_cookie cookie)
{
    __u64 by_frame = regs->bp + 8;
    __u64 by_stack = regs->sp + (__u64)cookie.pushed_words * 8;

    barrier_var(by_frame);
    barrier_var(by_stack);
    return cookie.has_frame ? by_frame : by_stack;
}

/* The return address if a register has it, and 0 if it lies at the slot. */
static __always_inline __u64 return_in_register(struct pt_regs *regs, union wire_cookie cookie)
{
    return 0;
}

/* The stack pointer that the kernel notes for a return probe on the call with this slot. */
static __always_inline __u64 return_probe_stack(__u64 slot)
{
    return slot;
}

static __always_inline struct unwind_call call_from(__u64 slot, __u64 return_address,
                                                    struct caller_frame caller)
{
    return (struct unwind_call){slot, return_address, caller.bp, false};
}

/* At an entry probe. */
static __always_inline struct caller_frame caller_frame(struct pt_regs *regs,
                                                        union wire_cookie cookie)
{
    struct caller_frame caller = {regs->bp, regs->bx};
    __u64 slot = return_slot(regs, cookie);
    __u64 bp_word = saved_bp_word(cookie.saved_registers);
    __u64 bx_word = saved_bx_word(cookie.saved_registers);

    if (bp_word)
        read_user_word(slot - bp_word * 8, &caller.bp);
    if (bx_word)
        read_user_word(slot - bx_word * 8, &caller.bx);
    return caller;
}

static __always_inline __u64 probe_address(struct pt_regs *regs)
{
    return regs->ip;
}

/* A cursor in the caller of the function whose return address lies at `slot`. */
static __always_inline struct unwind_cursor cursor_in_caller(__u64 slot, __u64 return_address,
                                                             struct caller_frame caller)
{
    return unwind_cursor_at(
        (struct unwind_position){return_address - 1, slot + 8, caller.bp, caller.bx});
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

/* At an entry probe. */
static __always_inline void copy_caller(struct wire_milestone_call *record, struct pt_regs *regs,
                                        union wire_cookie cookie)
{
    __u64 slot = return_slot(regs, cookie);

    record->caller = (struct unwind_position){.sp = slot + 8, .bp = regs->bp, .bx = regs->bx};
    read_user_word(slot, &record->caller.pc);
    record->caller.pc--;
    copy_preserved_registers(record->kept, regs);
#pragma unroll
    for (int i = 0; i < ARCH_ARGUMENT_REGISTERS; i++)
        record->arguments[i] = argument_at(regs, i);
}
