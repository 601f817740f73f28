/*
 * The instructions with which a thread of a target makes a few system calls for memtrace, and then
 * goes on where it was. They use no stack and no flag, and need no tracer to come to their end.
 *
 * Some processors can jump far only by way of a register. There the first code must lie near the
 * place where the thread goes on, and later code ends by passing through its last instructions.
 */
#pragma once

#include "arch/machine_code.h"
#include "arch/threads.h"

struct errand_instruction {
    long number;
    uint64_t arguments[ARCH_ARGUMENT_REGISTERS];
    unsigned file_mask; /* a bit for the argument that is the descriptor opened last */
    bool opens_file;
};

struct errand_place {
    uint64_t address;  /* a multiple of 8 */
    uint64_t way_back; /* that of the first code, or 0 for the first itself */
};

struct errand_code {
    byte_list bytes;
    uint64_t calls_end; /* where the thread is when the last call has returned */
    uint64_t way_back;  /* 0 if later code needs nothing of this one */
};

/* Whether the first code may lie at `address`, for a thread that is to go on at `pc`. */
bool errand_code_reaches(uint64_t address, uint64_t pc);
struct errand_code errand_code_write(const struct errand_instruction *calls, size_t count,
                                     const struct general_registers *resumed,
                                     struct errand_place place);

/* False for a thread that runs 32-bit code, or is being single-stepped. */
bool errand_code_suits(const struct general_registers *registers);
/* Whether the thread has a system call that is to begin again. */
bool errand_code_was_waiting(const struct general_registers *stopped);
/*
 * The registers with which a stopped thread would go on. An interrupted call begins again.
 * `was_interrupted` says that ptrace has broken into whatever the thread was doing.
 */
struct general_registers errand_code_resumed(const struct general_registers *stopped,
                                             bool was_interrupted);
/*
 * Those of a waiting thread as its call ends, and asks to be made again unless a handler objects.
 * It is only needed where there is an ARCH_CALL_NUMBER_SET.
 */
struct general_registers errand_code_interrupted(const struct general_registers *resumed);
/* The earlier registers, mended by the present ones where a stop at a system call has falsified
 * them. */
struct general_registers errand_code_turned_back(const struct general_registers *stopped,
                                                 const struct general_registers *present);
/* The resumed registers, but the thread goes to `address`. */
struct general_registers errand_code_aimed(const struct general_registers *resumed,
                                           uint64_t address);
