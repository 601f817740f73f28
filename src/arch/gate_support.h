/*
 * What the spliced gate asks of the processor. It needs no libc.
 *
 * - arch_thread_pointer gives a number that stays the same in one thread. It may fault before libc
 *   has set that up, and arch_has_thread_pointer asks the kernel whether it has.
 * - arch_has_shadow_stack tells whether the processor checks this thread's return addresses.
 * - arch_system_call makes one with up to four arguments, and arch_relax belongs in a busy wait.
 * - arch_read_own_memory is process_vm_readv. ARCH_THREAD_POINTER_QUESTION is the first argument of
 *   the ARCH_STARTUP_CALL that arch_has_thread_pointer makes.
 * - The kernel puts the start of a page in the place of a return address that a tracer has probed.
 *   ARCH_USUAL_RETURN_PROBE is that page unless it was taken, and arch_is_return_probe knows its
 * code.
 * - arch_caller_position is where a walk starts in the caller of a diverted function, and
 *   ARCH_POSITION_IN_CALLER is the same for one of the gate's own.
 * - ARCH_SPLICED_RETURN_MARK is in the upper bytes of each word to which an awaited call returns,
 *   and ARCH_SPLICED_RETURN_SHIFT is the number of the bits below it. arch_true_return_place finds,
 *   from that word and the word before what it calls, where the true return address is kept.
 * - The ARCH_WORD_ names are indexes among the words in which the gate has saved the registers.
 * - The ARCH_GLIBC_ and ARCH_MUSL_ names describe libc's record of a thread.
 */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86_64)
#include "arch/x86_64/gate_support.h"
#endif
