#include "arch/x86_64/assembler.h"

enum {
    REX = 0x40,
    REX_WIDE = 8,
    REX_OTHER = 4,
    REX_BASE = 1,
    ESCAPE = 0x0f,
};

void assemble_number(struct assembler *assembler, uint64_t number, size_t bytes)
{
    vector_append(&assembler->bytes, (const uint8_t *)&number, bytes);
}

static void assemble_prefix(struct assembler *assembler, bool is_wide, int other, int base)
{
    unsigned bits =
        (is_wide ? REX_WIDE : 0) | (other >= R8 ? REX_OTHER : 0) | (base >= R8 ? REX_BASE : 0);

    if (bits)
        assemble_number(assembler, REX | bits, 1);
}

void assemble(struct assembler *assembler, unsigned opcode, int other, struct operand operand)
{
    bool is_short = operand.offset == (int8_t)operand.offset;
    unsigned mode = !operand.is_memory ? 3 : is_short ? 1 : 2;

    assemble_prefix(assembler, opcode & WIDE, other, operand.base);
    if ((opcode >> 8 & 0xff) == ESCAPE)
        assemble_number(assembler, ESCAPE, 1);
    assemble_number(assembler, opcode, 1);
    assemble_number(assembler, mode << 6 | (other & 7) << 3 | (operand.base & 7), 1);
    if (!operand.is_memory)
        return;
    /* rsp and r12 can be a base only through a further byte. */
    if ((operand.base & 7) == RSP)
        assemble_number(assembler, 0x24, 1);
    assemble_number(assembler, (uint64_t)operand.offset, is_short ? 1 : 4);
}

void assemble_constant(struct assembler *assembler, int number, uint64_t value)
{
    bool is_wide = value > UINT32_MAX;

    assemble_prefix(assembler, is_wide, 0, number);
    assemble_number(assembler, 0xb8 | (number & 7), 1);
    assemble_number(assembler, value, is_wide ? 8 : 4);
}

void assemble_push(struct assembler *assembler, int number)
{
    assemble_prefix(assembler, false, 0, number);
    assemble_number(assembler, 0x50 | (number & 7), 1);
}

void assemble_pop(struct assembler *assembler, int number)
{
    assemble_prefix(assembler, false, 0, number);
    assemble_number(assembler, 0x58 | (number & 7), 1);
}

size_t assemble_jump(struct assembler *assembler, int condition, uint64_t target)
{
    if (condition == ALWAYS)
        assemble_number(assembler, OPCODE_NEAR_JUMP, 1);
    else
        assemble_number(assembler, (0x80 | condition) << 8 | ESCAPE, 2);

    size_t at = assembler->bytes.count;
    assemble_number(assembler, 0, sizeof(int32_t));
    assembler_aim(assembler, at, 0, target);
    return at;
}

void assembler_aim(struct assembler *assembler, size_t at, size_t rest, uint64_t target)
{
    int64_t distance = (int64_t)(target - (assembler->origin + at + sizeof(int32_t) + rest));
    int32_t written = (int32_t)distance;

    assembler->is_out_of_reach |= written != distance;
    memcpy(assembler->bytes.items + at, &written, sizeof(written));
}
