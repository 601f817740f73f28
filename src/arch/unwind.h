/*
 * One step of a stack walk. BPF runs it over the target's stack and userspace over a copy, so both
 * read a rule the same way. It needs no libc.
 *
 * Outside arch/, code may use `pc` and `sp` of a position or a cursor, `bits` and `frame` of a
 * rule, and the kinds UNWIND_CUT, UNWIND_END and UNWIND_SIGNAL. The other members are the port's.
 * A port also gives the rules for code that keeps a frame pointer, and the UNWIND_GO_ constants.
 *
 * A call's *slot* is the word below its caller's stack pointer. That tells calls apart, whether or
 * not the processor puts the return address there.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "arch/arch.h"

enum unwind_outcome {
    UNWIND_MOVED,
    UNWIND_COMPLETE,
    UNWIND_LOST,
};

typedef bool unwind_reader(void *stack, __u64 address, __u64 *word);

/* Most frames never need a saved register, so it is noted by its place and read on demand. */
struct unwind_register {
    __u64 value;
    __u64 saved_at; /* 0 when `value` is current */
};

ARCH_INLINE bool unwind_register_load(struct unwind_register *reg, unwind_reader *read, void *stack)
{
    if (reg->saved_at && !read(stack, reg->saved_at, &reg->value))
        return false;
    reg->saved_at = 0;
    return true;
}

/* A call, as it was entered. */
struct unwind_call {
    __u64 slot;
    __u64 return_address;
    __u64 frame_pointer;      /* the caller's */
    __u64 sets_frame_pointer; /* its function is known to do so before it calls another */
};

/* How a frame's size follows from the frame pointer; see arch/walked_frame.h. */
enum unwind_base {
    UNWIND_BASE_UNUSED,
    UNWIND_BASE_USED,
    UNWIND_BASE_REALIGNED, /* it can have the same value under another caller */
    UNWIND_BASE_UNUSUAL,   /* the frame is found in some other way */
};

#include ARCH_HEADER(unwind.h)
