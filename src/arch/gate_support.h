/*
 * What the spliced gate asks of the processor. It needs no libc.
 *
 * - arch_thread_pointer gives a number that stays the same in one thread. It may fault before libc
 *   has set that up, and arch_has_thread_pointer tells whether it has.
 * - A thread's stack ends less than ARCH_BYTES_ABOVE_THREAD_POINTER above that.
 * - arch_has_shadow_stack tells whether the processor checks this thread's return addresses.
 * - arch_system_call makes one with up to four arguments, and arch_read_own_memory is
 *   process_vm_readv. arch_relax belongs in a busy wait.
 * - The kernel puts the start of a page in the place of a return address that a tracer has probed.
 *   arch_is_usual_return_probe knows that page unless it was taken, and arch_is_return_probe knows
 *   its code.
 * - arch_caller_position is where a walk starts in the caller of a diverted function, and
 *   ARCH_POSITION_IN_CALLER is the same for one of the gate's own. arch_own_position is in the
 *   diverted code itself. arch_frame_pointer takes the frame pointer from a position.
 * - ARCH_SPLICED_RETURN_MARK is in the upper bytes of each word to which an awaited call returns,
 *   and ARCH_SPLICED_RETURN_SHIFT is the number of the bits below it. arch_called_by_return tells
 *   what that word calls.
 * - The ARCH_WORD_ names are indexes among the words in which the gate has saved the registers.
 */
#pragma once

#include "arch/unwind.h"

#define ARCH_AWAITED_BYTES 64

/*
 * Where the true return address is kept for a call that returns to `address`. The word before the
 * code that is called there has its distances to the first such address and to the first place.
 */
ARCH_INLINE __u64 arch_true_return_place(__u64 address, __u64 called, __u64 word_before)
{
    __u64 first_return = called + (__s32)word_before;
    __u64 first_entry = called + (__s32)(word_before >> 32);

    return first_entry + (address - first_return) / 8 * ARCH_AWAITED_BYTES;
}

#include ARCH_HEADER(gate_support.h)
