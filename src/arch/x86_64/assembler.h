/* Writes the few instructions that memtrace puts into a process, for the files of this folder. */
#pragma once

#include "arch/machine_code.h"
#include "arch/x86_64/point_forms.h"

struct assembler {
    uint64_t origin; /* where the first byte will lie */
    byte_list bytes;
    bool is_out_of_reach; /* some distance did not fit its instruction */
};

/* A register, or the memory at `offset` from one. */
struct operand {
    int base;
    bool is_memory;
    int32_t offset;
};

enum {
    WIDE = 1 << 16,      /* added to an opcode, for 64 bits in place of 32 */
    OPCODE_LOAD = 0x8b,  /* mov register, operand */
    OPCODE_STORE = 0x89, /* mov operand, register */
    OPCODE_ADDRESS = 0x8d,
    OPCODE_NEAR_JUMP = 0xe9,
    ALWAYS = -1, /* in place of a condition */
};

static inline struct operand in_register(int number)
{
    return (struct operand){.base = number};
}

static inline struct operand in_memory(int base, int64_t offset)
{
    return (struct operand){base, true, (int32_t)offset};
}

static inline uint64_t assembler_here(const struct assembler *assembler)
{
    return assembler->origin + assembler->bytes.count;
}

void assemble_number(struct assembler *assembler, uint64_t number, size_t bytes);
/* `opcode` may begin with 0x0f. `other` is a register's number, or the rest of the opcode. */
void assemble(struct assembler *assembler, unsigned opcode, int other, struct operand operand);
/* It leaves the flags alone. */
void assemble_constant(struct assembler *assembler, int number, uint64_t value);
void assemble_push(struct assembler *assembler, int number);
void assemble_pop(struct assembler *assembler, int number);
/* Returns where in `bytes` its distance lies, for assembler_aim. */
size_t assemble_jump(struct assembler *assembler, int condition, uint64_t target);
/* Sets the distance at `at`, of an instruction that ends `rest` bytes after that distance. */
void assembler_aim(struct assembler *assembler, size_t at, size_t rest, uint64_t target);
