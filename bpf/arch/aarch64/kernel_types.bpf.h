/* The part of vmlinux.h that is for arm64. Include that instead. */
#pragma once

struct pt_regs {
    __u64 regs[31];
    __u64 sp;
    __u64 pc;
    __u64 orig_x0;
    __s32 syscallno;
};

struct user_fpsimd_state {
    __u32 fpsr;
};

struct thread_struct {
    struct {
        unsigned long tp_value;
        struct user_fpsimd_state fpsimd_state;
    } uw;
};
