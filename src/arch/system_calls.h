/*
 * The system calls that only some processors have.
 *
 * - ARCH_AUDIT_ID is how a seccomp filter knows this processor's calls.
 * - ARCH_STARTUP_CALL is what libc needs at a program's start, beyond the calls that all processors
 *   have.
 * - ARCH_VFORK_CALL is vfork.
 * - ARCH_WAITING_CALLS lists further calls that do nothing but wait. ARCH_EPOLL_CALL is the one of
 *   them that takes the arguments of epoll_pwait.
 */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/system_calls.h"
#endif
