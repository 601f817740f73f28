/* Writes the few instructions that memtrace puts into a process, for the files of this folder. */
#pragma once

#include "arch/aarch64/decoder.h"

struct assembler {
    uint64_t origin; /* where the first byte will lie */
    byte_list bytes;
    bool is_out_of_reach; /* some distance did not fit its instruction */
};

#define CODE_JUMP 0x14000000U
#define CODE_IF_ZERO 0xb4000000U /* these take a register in the lowest bits */
#define CODE_UNLESS_ZERO 0xb5000000U
#define CODE_IF_NEGATIVE 0xb7f80000U
#define CODE_IF_ODD 0x37000000U
#define CODE_LOAD_NEARBY 0x58000000U

enum {
    ZERO = SP, /* in most instructions, this number is a register that is always 0 */
    JUMP_REACH = 128 << 20,
};

static inline uint64_t assembler_here(const struct assembler *assembler)
{
    return assembler->origin + assembler->bytes.count;
}

void assemble(struct assembler *assembler, uint32_t bits);
/* For an instruction that has its registers in the usual three places. */
void assemble_registers(struct assembler *assembler, uint32_t bits, int result, int first,
                        int second);
/* Unless it is to be as short as it can, its length does not depend on the value. */
void assemble_constant(struct assembler *assembler, int number, uint64_t value, bool is_short);
/* `amount` must be less than 16 MiB. Either register may be the stack pointer. */
void assemble_addition(struct assembler *assembler, int result, int base, uint64_t amount);
/* For one of the codes above. Returns where in `bytes` it lies, for assembler_aim. */
size_t assemble_branch(struct assembler *assembler, uint32_t bits, uint64_t target);
void assembler_aim(struct assembler *assembler, size_t at, uint64_t target);
