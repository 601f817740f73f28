/*
 * One step of a stack walk. BPF runs it over the target's stack and userspace over a copy, so both
 * read a rule the same way. It needs no libc.
 *
 * Outside arch/, code may use `pc` and `sp` of a position or a cursor, `bits` and `frame` of a
 * rule, and the kinds UNWIND_CUT, UNWIND_END and UNWIND_SIGNAL. The other members are the port's.
 * A port also gives the rules for code that keeps a frame pointer, and the UNWIND_GO_ constants.
 */
#pragma once

#include "arch/arch.h"

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86_64)
#include "arch/x86_64/unwind.h"
#endif
