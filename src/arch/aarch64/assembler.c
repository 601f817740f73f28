#include "arch/aarch64/assembler.h"

#define CODE_MOVE_CLEARING 0xd2800000U
#define CODE_MOVE_KEEPING 0xf2800000U
#define CODE_ALL_ONES 0x92800000U
#define CODE_ADD_CONSTANT 0x91000000U
#define TIMES_4096 (1U << 22)

void assemble(struct assembler *assembler, uint32_t bits)
{
    vector_append(&assembler->bytes, (const uint8_t *)&bits, sizeof(bits));
}

void assemble_registers(struct assembler *assembler, uint32_t bits, int result, int first,
                        int second)
{
    assemble(assembler, bits | (uint32_t)(second << 16 | first << 5 | result));
}

void assemble_constant(struct assembler *assembler, int number, uint64_t value, bool is_short)
{
    if (is_short && value == UINT64_MAX) {
        assemble(assembler, CODE_ALL_ONES | (uint32_t)number);
        return;
    }
    for (uint32_t part = 0; part < 4; part++) {
        uint32_t bits = (uint16_t)(value >> 16 * part);

        if (!part || bits || !is_short)
            assemble(assembler, (part ? CODE_MOVE_KEEPING : CODE_MOVE_CLEARING) | part << 21 |
                                    bits << 5 | (uint32_t)number);
    }
}

void assemble_addition(struct assembler *assembler, int result, int base, uint64_t amount)
{
    uint32_t high = amount >> 12 & 0xfff;
    uint32_t low = amount & 0xfff;

    assembler->is_out_of_reach |= amount >> 24 != 0;
    if (high)
        assemble_registers(assembler, CODE_ADD_CONSTANT | TIMES_4096 | high << 10, result, base, 0);
    if (low || (!high && result != base))
        assemble_registers(assembler, CODE_ADD_CONSTANT | low << 10, result, high ? result : base,
                           0);
}

size_t assemble_branch(struct assembler *assembler, uint32_t bits, uint64_t target)
{
    size_t at = assembler->bytes.count;

    assemble(assembler, bits);
    assembler_aim(assembler, at, target);
    return at;
}

void assembler_aim(struct assembler *assembler, size_t at, uint64_t target)
{
    uint32_t bits = code_at(assembler->bytes.items + at);
    bool is_long = (bits & 0x7c000000) == CODE_JUMP;
    unsigned width = is_long ? 26 : (bits & 0x7e000000) == 0x36000000 ? 14 : 19;
    uint32_t mask = ((1U << width) - 1) << (is_long ? 0 : 5);
    int64_t distance = (int64_t)(target - (assembler->origin + at)) / INSTRUCTION_BYTES;

    assembler->is_out_of_reach |=
        target % INSTRUCTION_BYTES || ((uint64_t)distance + (1U << (width - 1))) >> width;
    bits = (bits & ~mask) | ((uint32_t)distance << (is_long ? 0 : 5) & mask);
    memcpy(assembler->bytes.items + at, &bits, sizeof(bits));
}
