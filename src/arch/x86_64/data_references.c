#include "arch/data_references.h"

#include "arch/x86_64/decoder.h"

enum {
    MAX_INSTRUCTIONS = 20,
    REGISTERS = 16,
};

/* What each register is known to point to. One that is all zeros is unknown. */
struct pointers {
    struct data_reference in[REGISTERS];
};

static bool is_known(struct data_reference reference)
{
    return reference.slot || reference.offset;
}

static struct data_reference *pointer_in(struct pointers *pointers, ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? &pointers->in[whole - ZYDIS_REGISTER_RAX]
               : NULL;
}

static struct data_reference locate(struct pointers *pointers,
                                    const struct instruction *instruction,
                                    const ZydisDecodedOperand *operand)
{
    const struct data_reference none = {0};

    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS)
        return none;

    const struct data_reference *base = pointer_in(pointers, operand->mem.base);
    uint64_t distance = (uint64_t)operand->mem.disp.value;
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        return (struct data_reference){0, instruction->next + distance};
    if (!base)
        return (struct data_reference){0, distance};
    return is_known(*base) ? (struct data_reference){base->slot, base->offset + distance} : none;
}

/* What the first operand points to afterwards. `used` is where the second one lies. */
static struct data_reference result_of(struct pointers *pointers,
                                       const struct instruction *instruction,
                                       struct data_reference before, struct data_reference used)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    const struct data_reference *copied = source->type == ZYDIS_OPERAND_TYPE_REGISTER
                                              ? pointer_in(pointers, source->reg.value)
                                              : NULL;

    if (mnemonic == ZYDIS_MNEMONIC_LEA)
        return used;
    if (mnemonic == ZYDIS_MNEMONIC_ADD && is_constant && is_known(before))
        return (struct data_reference){before.slot, before.offset + source->imm.value.u};
    if (mnemonic != ZYDIS_MNEMONIC_MOV || used.slot)
        return (struct data_reference){0};
    return copied ? *copied
                  : (struct data_reference){used.offset, is_constant ? source->imm.value.u : 0};
}

static void follow(struct pointers *pointers, const struct instruction *instruction,
                   data_references *found)
{
    const ZydisDecodedOperand *first = &instruction->operands[0];
    struct data_reference used = {0};

    for (size_t i = 0; i < instruction->decoded.operand_count_visible && !is_known(used); i++)
        used = locate(pointers, instruction, &instruction->operands[i]);
    if (is_known(used))
        vector_push(found, used);
    if (!instruction->decoded.operand_count_visible || first->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        !(first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return;

    struct data_reference *changed = pointer_in(pointers, first->reg.value);
    if (!changed)
        return;
    *changed = result_of(pointers, instruction, *changed, used);
    if (!is_known(used) && changed->offset)
        vector_push(found, *changed);
}

data_references data_references_find(struct machine_code code, struct span function)
{
    struct code_reader reader = {.code = code};
    struct instruction instruction = {.next = function.start};
    struct pointers pointers = {0};
    data_references found = {0};

    for (int i = 0; i < MAX_INSTRUCTIONS && instruction.next < function.end &&
                    decoder_read(&reader, instruction.next, &instruction);
         i++)
        follow(&pointers, &instruction, &found);
    return found;
}

struct data_reference data_references_find_result(struct machine_code code, struct span function)
{
    struct code_reader reader = {.code = code};
    struct instruction instruction = {.next = function.start};
    struct pointers pointers = {0};
    data_references found = {0};
    bool is_straight = true;

    for (int i = 0; is_straight && i < MAX_INSTRUCTIONS &&
                    decoder_read(&reader, instruction.next, &instruction);
         i++) {
        is_straight = !instruction_leaves_straight_line(&instruction);
        follow(&pointers, &instruction, &found);
    }
    vector_free(&found);
    return !is_straight && instruction.decoded.meta.category == ZYDIS_CATEGORY_RET
               ? *pointer_in(&pointers, ZYDIS_REGISTER_RAX)
               : (struct data_reference){0};
}
