#include "arch/x86_64/decoder.h"

enum {
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
};

bool decoder_read(struct code_reader *reader, uint64_t address, struct instruction *instruction)
{
    size_t size;
    const uint8_t *bytes = code_reader_peek(reader, address, ZYDIS_MAX_INSTRUCTION_LENGTH, &size);
    ZydisDecoder zydis;

    ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&zydis, bytes, size, &instruction->decoded,
                                             instruction->operands)))
        return false;
    instruction->address = address;
    instruction->next = address + instruction->decoded.length;
    return true;
}

uint64_t instruction_target(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];

    if (!instruction->decoded.operand_count || operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
        !operand->imm.is_relative)
        return 0;
    return instruction->next + operand->imm.value.u;
}

uint64_t instruction_slot(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];

    if (!instruction->decoded.operand_count || operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        operand->mem.base != ZYDIS_REGISTER_RIP)
        return 0;
    return instruction->next + (uint64_t)operand->mem.disp.value;
}

/* Zydis 4.0 says that no register encloses rip, and 4.1 that rip does. */
static bool is_part_of(ZydisRegister part, ZydisRegister whole)
{
    return part == whole ||
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part) == whole;
}

bool instruction_writes(const struct instruction *instruction, ZydisRegister whole)
{
    for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            is_part_of(operand->reg.value, whole))
            return true;
    }
    return false;
}

bool instruction_has_register(const struct instruction *instruction, size_t operand,
                              ZydisRegister name)
{
    return operand < instruction->decoded.operand_count_visible &&
           instruction->operands[operand].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           instruction->operands[operand].reg.value == name;
}

bool instruction_stack_growth(const struct instruction *instruction, int64_t *bytes)
{
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    bool names_sp = instruction_has_register(instruction, 0, ZYDIS_REGISTER_RSP);

    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP) {
        *bytes = mnemonic == ZYDIS_MNEMONIC_PUSH ? 8 : -8;
        return instruction->decoded.operand_width == 64 && !names_sp;
    }
    if ((mnemonic != ZYDIS_MNEMONIC_SUB && mnemonic != ZYDIS_MNEMONIC_ADD) || !names_sp ||
        instruction->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return false;
    *bytes = instruction->operands[1].imm.value.s * (mnemonic == ZYDIS_MNEMONIC_SUB ? 1 : -1);
    return true;
}

bool instruction_traps(const struct instruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

    return mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_HLT ||
           mnemonic == ZYDIS_MNEMONIC_INT3;
}

/* What every supported kernel emulates: see arch/x86/kernel/uprobes.c. */
bool instruction_is_emulated(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    uint8_t opcode = decoded->opcode;

    if (decoded->opcode_map == ZYDIS_OPCODE_MAP_0F)
        return (opcode & 0xf0) == 0x80 && decoded->length == 6;
    if (decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return false;
    if ((opcode & 0xf8) == 0x50)
        return decoded->length == 1 ||
               (decoded->length == 2 && decoded->raw.prefixes[0].value == 0x41);
    if ((opcode & 0xf0) == 0x70 || opcode == 0xeb)
        return decoded->length == 2;
    return (opcode == OPCODE_CALL || opcode == OPCODE_JUMP) && decoded->length == 5;
}

bool instruction_is_move(const struct instruction *instruction, ZydisRegister to,
                         ZydisRegister from)
{
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
           instruction_has_register(instruction, 0, to) &&
           instruction_has_register(instruction, 1, from);
}

bool instruction_leaves_straight_line(const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->decoded.meta.category;

    return instruction_writes(instruction, ZYDIS_REGISTER_RIP) ||
           category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
           instruction_traps(instruction);
}

/* The kernel refuses some prefixes, and not every kernel puts a call on the shadow stack. */
bool instruction_can_take_probe(const struct instruction *instruction)
{
    const ZydisInstructionAttributes refused = ZYDIS_ATTRIB_HAS_LOCK | ZYDIS_ATTRIB_HAS_SEGMENT;
    const ZydisDecodedInstruction *decoded = &instruction->decoded;

    if (decoded->meta.category == ZYDIS_CATEGORY_RET)
        return true;
    return decoded->meta.category != ZYDIS_CATEGORY_CALL &&
           decoded->mnemonic != ZYDIS_MNEMONIC_NOP && !(decoded->attributes & refused) &&
           (instruction_is_emulated(instruction) || !instruction_leaves_straight_line(instruction));
}

bool instruction_restores_sp_from_bp(const struct instruction *instruction, int64_t *offset)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

    *offset = mnemonic == ZYDIS_MNEMONIC_LEA ? source->mem.disp.value : 0;
    return mnemonic == ZYDIS_MNEMONIC_LEAVE ||
           (mnemonic == ZYDIS_MNEMONIC_MOV &&
            instruction_has_register(instruction, 1, ZYDIS_REGISTER_RBP)) ||
           (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == ZYDIS_REGISTER_RBP &&
            source->mem.index == ZYDIS_REGISTER_NONE);
}
