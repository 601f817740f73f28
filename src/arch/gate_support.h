/*
 * What the spliced gate asks of the processor. It needs no libc.
 *
 * - arch_thread_pointer gives a number that stays the same in one thread.
 * - arch_has_shadow_stack tells whether the processor checks this thread's return addresses.
 * - ARCH_SPLICED_RETURN_MARK is in the upper bytes of each word to which an awaited call returns,
 *   and ARCH_SPLICED_RETURN_SHIFT is the number of the bits below it.
 */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86_64)
#include "arch/x86_64/gate_support.h"
#endif
