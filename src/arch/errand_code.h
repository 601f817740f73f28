/*
 * The instructions with which a thread of a target makes a few system calls for memtrace, and then
 * goes on where it was. They use no stack and no flag, and need no tracer to come to their end.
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

struct errand_code {
    byte_list bytes;  /* they work at any address */
    size_t calls_end; /* where the thread is when the last call has returned */
};

struct errand_code errand_code_write(const struct errand_instruction *calls, size_t count,
                                     const struct general_registers *resumed);

/* False for a thread that runs 32-bit code, or is being single-stepped. */
bool errand_code_suits(const struct general_registers *registers);
/* The registers with which a stopped thread would go on. An interrupted call begins again. */
struct general_registers errand_code_resumed(const struct general_registers *stopped);
/* The same registers, but the thread goes to `address`. */
struct general_registers errand_code_aimed(const struct general_registers *resumed,
                                           uint64_t address);
