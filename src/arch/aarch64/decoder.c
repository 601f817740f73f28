#include "arch/aarch64/decoder.h"

#include <capstone/capstone.h>
#include <pthread.h>
#include <stdio.h>

/* The instructions with these bits under the mask. A distance counts in instructions. */
static const struct pattern {
    uint32_t mask;
    uint32_t bits;
    enum instruction_kind kind;
    uint8_t distance_shift;
    uint8_t distance_bits;
} patterns[] = {
    {0xfc000000, 0x14000000, KIND_JUMP, 0, 26},
    {0xfc000000, 0x94000000, KIND_CALL, 0, 26},
    {0xff000000, 0x54000000, KIND_BRANCH, 5, 19}, /* on a condition */
    {0x7e000000, 0x34000000, KIND_BRANCH, 5, 19}, /* on a register */
    {0x7e000000, 0x36000000, KIND_BRANCH, 5, 14}, /* on a bit */
    {0xfeff0000, 0xd61f0000, KIND_JUMP, 0, 0},    /* these three may check a signature */
    {0xfeff0000, 0xd63f0000, KIND_CALL, 0, 0},
    {0xffff0000, 0xd65f0000, KIND_RETURN, 0, 0},
    {0xffe0001f, CODE_SYSTEM_CALL, KIND_SYSTEM_CALL, 0, 0},
    {0xff000000, 0xd4000000, KIND_TRAP, 0, 0},
    {0xffff0000, 0x00000000, KIND_TRAP, 0, 0},
    {0xffffff3f, 0xd503241f, KIND_LANDING_PAD, 0, 0},
    {0xffffffbf, 0xd503233f, KIND_SIGNS, 0, 0},
    {0x1f000000, 0x10000000, KIND_ADDRESS, 5, 19},
};

static int64_t signed_field(uint32_t bits, unsigned shift, unsigned width)
{
    return (int64_t)((uint64_t)bits << (64 - shift - width)) >> (64 - width);
}

/* adr has two more bits of its distance, and adrp counts that in pages of 4 KiB. */
static void read_address(struct instruction *instruction, int64_t high_part)
{
    uint64_t distance = (uint64_t)high_part * 4 + (instruction->bits >> 29 & 3);
    int number = (int)(instruction->bits & REGISTER_MASK);

    instruction->target = instruction->bits >> 31
                              ? (instruction->address & ~UINT64_C(0xfff)) + (distance << 12)
                              : instruction->address + distance;
    instruction->registers[0] = number == SP ? NO_REGISTER : number;
    instruction->writes = bit_of_register(instruction->registers[0]);
}

struct instruction decoder_decode_flow(uint32_t bits, uint64_t address)
{
    struct instruction decoded = {address, address + INSTRUCTION_BYTES, bits,
                                  .registers = {NO_REGISTER, NO_REGISTER}, .base = NO_REGISTER};
    const struct pattern *found = patterns;

    while ((bits & found->mask) != found->bits) {
        if (++found == patterns + ARRAY_LENGTH(patterns))
            return decoded;
    }
    decoded.kind = found->kind;
    if (found->distance_bits) {
        int64_t distance = signed_field(bits, found->distance_shift, found->distance_bits);

        decoded.target = address + (uint64_t)distance * INSTRUCTION_BYTES;
        if (found->kind == KIND_ADDRESS)
            read_address(&decoded, distance);
    } else if (found->kind >= KIND_JUMP && found->kind <= KIND_RETURN) {
        decoded.base = (int)(bits >> 5 & REGISTER_MASK);
    }
    return decoded;
}

static bool is_whole(unsigned name)
{
    return name == ARM64_REG_SP || name == ARM64_REG_X29 || name == ARM64_REG_X30 ||
           (name >= ARM64_REG_X0 && name <= ARM64_REG_X28);
}

/* NO_REGISTER unless it is, or is a part of, a general register. */
static int number_of(unsigned name)
{
    if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
        return (int)(name - ARM64_REG_W0);
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
        return (int)(name - ARM64_REG_X0);
    return name == ARM64_REG_X29                           ? FP
           : name == ARM64_REG_X30                         ? LR
           : name == ARM64_REG_SP || name == ARM64_REG_WSP ? SP
                                                           : NO_REGISTER;
}

static bool is_among(const char *mnemonic, const char *list)
{
    char word[CS_MNEMONIC_SIZE + 2];

    snprintf(word, sizeof(word), " %s ", mnemonic);
    return strstr(list, word) != NULL;
}

/* At most this much is moved for the register. */
static unsigned bytes_of(unsigned name)
{
    if (name == ARM64_REG_WZR || (number_of(name) != NO_REGISTER && !is_whole(name)))
        return 4;
    return name >= ARM64_REG_Q0 && name <= ARM64_REG_Q31 ? 16 : 8;
}

/* Capstone's own lists of what is read and written are wrong for some common instructions. */
static void read_operands(struct instruction *instruction, const cs_arm64 *details, int written)
{
    for (int i = 0; i < details->op_count; i++) {
        const cs_arm64_op *operand = &details->operands[i];

        if (operand->type == ARM64_OP_REG) {
            int number = number_of(operand->reg);

            *(i < written ? &instruction->writes : &instruction->reads) |= bit_of_register(number);
            instruction->size += bytes_of(operand->reg);
            instruction->has_vectors |= number == NO_REGISTER && operand->reg != ARM64_REG_XZR &&
                                        operand->reg != ARM64_REG_WZR;
            if (i < 2 && is_whole(operand->reg))
                instruction->registers[i] = number;
        } else if (operand->type == ARM64_OP_MEM) {
            uint32_t base = bit_of_register(number_of(operand->mem.base));

            instruction->reads |= base | bit_of_register(number_of(operand->mem.index));
            instruction->writes |= details->writeback ? base : 0;
            instruction->base = operand->mem.index ? NO_REGISTER : number_of(operand->mem.base);
            instruction->offset = operand->mem.disp;
            if (details->writeback)
                instruction->base_step =
                    i + 1 < details->op_count ? operand[1].imm : operand->mem.disp;
        }
    }
}

/* A copy of a register counts too. */
static void note_if_adding(struct instruction *instruction, const cs_insn *read)
{
    const cs_arm64 *details = &read->detail->arm64;
    const cs_arm64_op *last = &details->operands[2];
    bool is_copy = details->op_count == 2 && is_among(read->mnemonic, " mov ");

    if (instruction->registers[0] == NO_REGISTER || instruction->registers[1] == NO_REGISTER ||
        !(is_copy || (details->op_count == 3 && last->type == ARM64_OP_IMM &&
                      is_among(read->mnemonic, " add sub "))))
        return;
    instruction->kind = KIND_ADDS;
    instruction->base = instruction->registers[1];
    instruction->offset =
        is_copy ? 0 : (last->imm << last->shift.value) * (read->mnemonic[0] == 's' ? -1 : 1);
}

static void classify(struct instruction *instruction, const cs_insn *read)
{
    static const char loads[] = " ldr ldrb ldrh ldrsb ldrsh ldrsw ldur ldurb ldurh ldursw ldp ";
    static const char stores[] = " str strb strh stur sturb sturh stp ";
    static const char comparisons[] = " cmp cmn tst ccmp ccmn nop ";
    static const char computations[] =
        " mov movz movn movk mvn neg add adds sub subs and ands orr orn eor bic bics lsl lsr asr "
        "ror mul madd msub umulh umull udiv clz rbit csel cset csinc cinc sxtw uxtb uxth ubfx "
        "ubfiz "
        "sbfiz ";
    const cs_arm64 *details = &read->detail->arm64;
    const char *mnemonic = read->mnemonic;
    bool is_literal = (instruction->bits & 0x3b000000) == 0x18000000;

    if (is_among(mnemonic, loads) && !is_literal) {
        instruction->kind = KIND_LOADS;
        read_operands(instruction, details, details->op_count);
    } else if (is_among(mnemonic, stores) || is_among(mnemonic, comparisons)) {
        instruction->kind = mnemonic[0] == 's' ? KIND_STORES : KIND_COMPUTES;
        read_operands(instruction, details, 0);
    } else if (is_among(mnemonic, computations) ||
               (instruction->bits & ~REGISTER_MASK) == CODE_READ_THREAD_POINTER) {
        read_operands(instruction, details, 1);
        instruction->kind = instruction->has_vectors ? KIND_UNKNOWN : KIND_COMPUTES;
        instruction->reads |= is_among(mnemonic, " movk ") ? instruction->writes : 0;
        note_if_adding(instruction, read);
    } else {
        read_operands(instruction, details, details->op_count);
    }
}

/* A handle of Capstone's fills a cache as it is used. */
struct instruction decoder_decode(uint32_t bits, uint64_t address)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static csh handle;
    struct instruction instruction = decoder_decode_flow(bits, address);
    cs_detail details;
    cs_insn read = {.detail = &details};
    const uint8_t *code = (const uint8_t *)&bits;
    size_t size = sizeof(bits);

    if (instruction.kind != KIND_UNKNOWN || code_is_scalable(bits))
        return instruction;
    pthread_mutex_lock(&lock);
    if (!handle && cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) == CS_ERR_OK)
        cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);

    bool is_read = handle && cs_disasm_iter(handle, &code, &size, &address, &read);
    pthread_mutex_unlock(&lock);
    if (is_read)
        classify(&instruction, &read);
    return instruction;
}

bool decoder_read_flow(struct code_reader *reader, uint64_t address,
                       struct instruction *instruction)
{
    size_t size;
    const uint8_t *bytes = code_reader_peek(reader, address, INSTRUCTION_BYTES, &size);

    if (size < INSTRUCTION_BYTES || address % INSTRUCTION_BYTES)
        return false;
    *instruction = decoder_decode_flow(code_at(bytes), address);
    return true;
}

bool decoder_read(struct code_reader *reader, uint64_t address, struct instruction *instruction)
{
    if (!decoder_read_flow(reader, address, instruction))
        return false;
    *instruction = decoder_decode(instruction->bits, address);
    return true;
}

bool instruction_stack_growth(const struct instruction *instruction, int64_t *bytes)
{
    bool is_changed = instruction->writes & bit_of_register(SP);

    *bytes = !is_changed                      ? 0
             : instruction->kind == KIND_ADDS ? -instruction->offset
                                              : -instruction->base_step;
    return !is_changed || (instruction->base == SP && instruction->kind >= KIND_ADDS);
}

bool instruction_tests_null(const struct instruction *instruction, int number, bool *branches_if_so)
{
    *branches_if_so = !(instruction->bits >> 24 & 1);
    return (instruction->bits & 0xfe00001f) == (0xb4000000 | (uint32_t)number);
}

/* The kernel refuses a branch that checks a signature, and a few others. */
bool instruction_can_take_probe(const struct instruction *instruction)
{
    enum instruction_kind kind = instruction->kind;

    return kind >= KIND_JUMP ? instruction_is_emulated(instruction)
                             : kind != KIND_UNKNOWN && kind != KIND_SYSTEM_CALL;
}

bool instruction_is_emulated(const struct instruction *instruction)
{
    const uint32_t checks_signature = 1 << 11;

    return instruction->kind == KIND_ADDRESS ||
           (instruction->kind >= KIND_JUMP && instruction->kind <= KIND_RETURN &&
            (instruction->target || !(instruction->bits & checks_signature)));
}
