/* Include arch/system_calls.h instead of this header. It says what each name means. */
#pragma once

#define ARCH_AUDIT_ID AUDIT_ARCH_X86_64
#define ARCH_STARTUP_CALL SYS_arch_prctl
#define ARCH_THREAD_POINTER_QUESTION 0x1003
#define ARCH_EPOLL_CALL SYS_epoll_wait
#define ARCH_WAITING_CALLS SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause
#define ARCH_VFORK_CALL SYS_vfork
#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"
