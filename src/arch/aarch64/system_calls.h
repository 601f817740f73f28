/* Include arch/system_calls.h instead of this header. It says what each name means. */
#pragma once

#define ARCH_AUDIT_ID AUDIT_ARCH_AARCH64
#define ARCH_STARTUP_CALL ARCH_NO_CALL
#define ARCH_THREAD_POINTER_QUESTION 0
#define ARCH_EPOLL_CALL ARCH_NO_CALL
#define ARCH_WAITING_CALLS ARCH_NO_CALL
#define ARCH_VFORK_CALL ARCH_NO_CALL
#define ARCH_VDSO_CLOCK "__kernel_clock_gettime"
