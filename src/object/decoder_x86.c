#include "object/decoder_x86.h"

bool decoder_read(struct decoder *decoder, uint64_t address, struct instruction *instruction)
{
    uint64_t offset = address - decoder->buffer_address;
    ZydisDecoder zydis;

    if (offset >= decoder->buffer_size ||
        decoder->buffer_size - offset < ZYDIS_MAX_INSTRUCTION_LENGTH) {
        decoder->buffer_address = address;
        decoder->buffer_size =
            object_read_code(decoder->object, address, decoder->buffer, sizeof(decoder->buffer));
        offset = 0;
    }
    ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&zydis, decoder->buffer + offset,
                                             decoder->buffer_size - offset, &instruction->decoded,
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

bool instruction_writes(const struct instruction *instruction, ZydisRegister whole)
{
    for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
                whole)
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
