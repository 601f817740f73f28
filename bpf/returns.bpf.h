/* Finds the return addresses of the call that a probe is in, and of the calls around it. */
#pragma once

#include "state.bpf.h"

static __always_inline __u64 return_address_at(struct pt_regs *regs, union wire_cookie cookie,
                                               __u64 slot)
{
    __u64 address = return_in_register(regs, cookie);

    if (!ARCH_SEEKS_RETURNS)
        read_user_word(slot, &address);
    return address;
}

/* find_return needs this first. */
static __always_inline void note_present_call(struct thread *thread, struct pt_regs *regs,
                                              union wire_cookie cookie, __u64 slot)
{
    if (ARCH_SEEKS_RETURNS)
        thread->present =
            call_from(slot, return_in_register(regs, cookie), caller_frame(regs, cookie));
}

__noinline __u64 seek_return(struct thread *thread, struct unwind_call *outer, __u64 spread)
{
    return thread && outer
               ? unwind_find_return(outer, spread, &thread->present, read_user_stack, NULL)
               : 0;
}

/* As unwind_find_return. */
static __always_inline __u64 find_return(struct thread *thread, struct unwind_call *outer,
                                         __u64 spread)
{
    return ARCH_SEEKS_RETURNS ? seek_return(thread, outer, spread)
                              : unwind_find_return(outer, spread, NULL, read_user_stack, NULL);
}
