/* Include arch/threads.h instead of this header. It says what each name means. */
#pragma once

/* NT_ARM_SVE, and NT_ARM_SSVE, which older headers lack. */
#define ARCH_FRAGILE_SETS NT_ARM_SVE, 0x40b

/* In struct general_registers, these follow x0 to x30. */
enum {
    WORD_SP = 31,
    WORD_PC,
    WORD_PSTATE,
    WORD_THREAD_POINTER,
    WORD_CALL, /* an enum call_stage */
};

enum call_stage {
    OUTSIDE_CALL,
    BEFORE_CALL, /* the next instruction makes a system call, for the first time or again */
    AFTER_CALL,
};

enum {
    PSTATE_BRANCH_TYPE = 3 << 10, /* the next instruction must be a landing pad */

    ARCH_STATUS_WORDS = WORD_THREAD_POINTER,
    ARCH_GENERAL_REGISTERS = WORD_CALL + 1,
    ARCH_THREAD_POINTER_SET = NT_ARM_TLS,
    ARCH_CALL_NUMBER_SET = NT_ARM_SYSTEM_CALL,
    ARCH_VECTOR_SET = NT_FPREGSET,

    ARCH_GLIBC_TID_OFFSET = 0xd0,
    ARCH_GLIBC_KEYS_OFFSET = 0x310,
    ARCH_GLIBC_THREAD_BYTES = 0x600,
    ARCH_MUSL_TID_OFFSET = 0x20,
    ARCH_MUSL_KEYS_OFFSET = 0x70,
    ARCH_MUSL_THREAD_BYTES = 0x70,

    /* The thread-local variables lie between the record and the top. */
    ARCH_RECORD_REACH = 4 << 20,
    ARCH_USUAL_RECORD_REACH = 32 << 10,
    ARCH_RECORD_ALIGNMENT = 8,
};
