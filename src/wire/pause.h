/* What the BPF programs of a pause and userspace tell each other. */
#pragma once

#include "arch/unwind.h"

enum wire_thread_state {
    WIRE_THREAD_RUNNING,  /* or may be soon, in user mode */
    WIRE_THREAD_WAITING,  /* asleep inside a system call */
    WIRE_THREAD_PARKED,   /* asleep outside one, as in a page fault or a frozen cgroup */
    WIRE_THREAD_STOPPED,  /* for its tracer */
    WIRE_THREAD_BORROWER, /* no thread, but a child of vfork that runs in the process's memory */
    WIRE_THREAD_ABSENT,   /* it is ending, or is one of the kernel's workers */
};

/* What a survey says of each thread. The registers are those of a waiting one. */
struct wire_thread {
    __u32 tid;
    __u32 kernel_pid; /* of its process, in the first pid namespace */
    __u32 state;
    __u16 can_be_held;
    __u16 is_in_probed_call; /* whose result is awaited */
    __s64 call; /* the system call by which it last entered the kernel, or else negative */
    struct unwind_position position;
    __u64 thread_pointer;
    __u64 sleeps; /* as in struct proc_status */
    __u64 registers[ARCH_WAITING_WORDS];
};

struct wire_pause {
    __u32 surveyed_pid;
    __u32 kernel_pid; /* of the process whose threads are being held, or 0 */
    __u32 has_glibc;
    __u32 escapes; /* times that a thread left a system call and could not be held */
};
