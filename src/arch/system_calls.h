/*
 * The system calls that only some processors have. One that is missing is ARCH_NO_CALL.
 *
 * - ARCH_AUDIT_ID is how a seccomp filter knows this processor's calls.
 * - ARCH_STARTUP_CALL is what libc needs at a program's start, beyond the calls that all processors
 *   have. The gate makes it with ARCH_THREAD_POINTER_QUESTION, in arch_has_thread_pointer.
 * - ARCH_VFORK_CALL is vfork.
 * - ARCH_WAITING_CALLS lists further calls that do nothing but wait. ARCH_EPOLL_CALL is the one of
 *   them that takes the arguments of epoll_pwait.
 * - ARCH_VDSO_CLOCK names the vDSO's clock_gettime.
 */
#pragma once

#include <linux/audit.h>
#include <sys/syscall.h>

#include "arch/arch.h"

#define ARCH_NO_CALL 0x3fffffff

#include ARCH_HEADER(system_calls.h)
