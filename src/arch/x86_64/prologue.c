#include "arch/prologue.h"

#include <limits.h>

#include "arch/x86_64/decoder.h"
#include "arch/x86_64/point_forms.h"

enum {
    FRAME_WORDS = 64, /* that are followed, from the return address down */
    MAX_FRAME_BYTES = 1 << 16,
    HORIZON = 32, /* the instructions that are read ahead */
    ARITHMETIC_FLAGS = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF |
                       ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF,
};

/* A value is an index of `places` plus one, or 0 for anything else. */
struct machine_state {
    uint8_t registers[REGISTER_COUNT];
    uint8_t frame[FRAME_WORDS];
    int64_t frame_bytes;
    int64_t frame_pointer_bytes; /* how far rbp is below the return address, or 0 */
    bool uses_red_zone;
    bool has_tested_null;
};

struct reading {
    const struct prologue_request *request;
    struct code_reader reader;
    prologue_points points;
};

/* -1 unless it is, or is a part of, a general register. */
static int number_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole) : -1;
}

/* How far below the return address a memory operand lies, or 0 if that is not known. */
static int64_t depth_of(const struct machine_state *state, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment != ZYDIS_REGISTER_SS)
        return 0;
    if (operand->mem.base == ZYDIS_REGISTER_RSP)
        return state->frame_bytes - operand->mem.disp.value;
    return operand->mem.base == ZYDIS_REGISTER_RBP && state->frame_pointer_bytes
               ? state->frame_pointer_bytes - operand->mem.disp.value
               : 0;
}

static uint8_t value_of(const struct machine_state *state, const ZydisDecodedOperand *operand)
{
    int64_t depth = depth_of(state, operand);

    if (operand->size != 64)
        return 0;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && number_of(operand->reg.value) >= 0)
        return state->registers[number_of(operand->reg.value)];
    return depth > 0 && depth % 8 == 0 && depth / 8 < FRAME_WORDS ? state->frame[depth / 8] : 0;
}

/* Returns false unless the bytes lie in the function's own frame. */
static bool store(struct machine_state *state, int64_t depth, int64_t bytes, uint8_t value)
{
    if (depth < bytes || !bytes || depth > state->frame_bytes + ARCH_RED_ZONE_BYTES)
        return false;
    state->uses_red_zone |= depth > state->frame_bytes;
    for (int64_t word = (depth - bytes) / 8 + 1; word <= (depth + 7) / 8 && word < FRAME_WORDS;
         word++)
        state->frame[word] = depth % 8 ? 0 : value;
    return true;
}

static bool apply_write(const struct prologue_request *request, struct machine_state *state,
                        const ZydisDecodedOperand *operand, uint8_t value)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return store(state, depth_of(state, operand), operand->size / 8, value);
    if (ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_FLAGS) {
        state->has_tested_null = false;
        return true;
    }

    /* A stand-in is free to change the vector registers. */
    int number = number_of(operand->reg.value);
    if (number < 0)
        return !request->may_return_early;
    state->registers[number] = value;
    if (number == RBP)
        state->frame_pointer_bytes = 0;
    return number != RSP;
}

/* Red Hat's compiler begins a function that never returns with a push and a pop, to try the stack.
 */
static bool apply_pop(const struct prologue_request *request, struct machine_state *state,
                      const ZydisDecodedOperand *operand)
{
    int64_t word = state->frame_bytes / 8;

    if (!word || word >= FRAME_WORDS || operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;

    uint8_t value = state->frame[word];
    state->frame[word] = 0;
    state->frame_bytes -= 8;
    return apply_write(request, state, operand, value);
}

/* For an instruction that goes straight on. Returns false if no diversion may come after it. */
static bool apply(const struct prologue_request *request, struct machine_state *state,
                  const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    uint8_t moved = mnemonic == ZYDIS_MNEMONIC_MOV ? value_of(state, &operands[1]) : 0;
    uint8_t first = instruction->decoded.operand_count ? value_of(state, &operands[0]) : 0;
    int64_t growth;

    if (instruction_stack_growth(instruction, &growth)) {
        if (mnemonic == ZYDIS_MNEMONIC_POP)
            return apply_pop(request, state, &operands[0]);
        state->frame_bytes += growth;
        state->has_tested_null &= mnemonic == ZYDIS_MNEMONIC_PUSH;
        return growth > 0 && growth % 8 == 0 && state->frame_bytes < MAX_FRAME_BYTES &&
               (mnemonic != ZYDIS_MNEMONIC_PUSH || store(state, state->frame_bytes, 8, first));
    }
    for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
        if ((operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            !apply_write(request, state, &operands[i], i ? 0 : moved))
            return false;
    }
    if (instruction_is_move(instruction, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP))
        state->frame_pointer_bytes = state->frame_bytes;
    if (mnemonic == ZYDIS_MNEMONIC_TEST && first && first == value_of(state, &operands[1]))
        state->has_tested_null = request->null_mask >> (first - 1) & 1;
    return true;
}

static int32_t place_of(const struct machine_state *state, size_t value)
{
    /* A preserved value is still needed when rax has a stand-in's result. */
    for (int number = value > ARCH_ARGUMENT_REGISTERS ? RCX : RAX; number < REGISTER_COUNT;
         number++) {
        if (state->registers[number] == value)
            return number;
    }
    for (int word = 1; word < FRAME_WORDS; word++) {
        if (state->frame[word] == value)
            return -8 * word;
    }
    return PLACE_LOST;
}

/* Returns whether all that is needed has a place. */
static bool find_places(const struct prologue_request *request, const struct machine_state *state,
                        struct prologue_point *point)
{
    for (size_t i = 0; i < ARRAY_LENGTH(point->places); i++) {
        bool is_needed = i < ARCH_ARGUMENT_REGISTERS ? request->argument_mask >> i & 1
                                                     : request->needs_preserved;

        point->places[i] = place_of(state, i + 1);
        point->lacks_wished_argument |=
            (request->wished_mask >> i & 1) && point->places[i] == PLACE_LOST;
        if (is_needed && point->places[i] == PLACE_LOST)
            return false;
    }
    return true;
}

/* A shift by a register leaves the flags as they are if that is 0. */
static bool surely_writes_flags(const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->decoded.meta.category;

    return category != ZYDIS_CATEGORY_STRINGOP &&
           ((category != ZYDIS_CATEGORY_SHIFT && category != ZYDIS_CATEGORY_ROTATE) ||
            instruction->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE);
}

/* Whether the code from here on may read the flags before it has set them. */
static bool needs_flags(struct code_reader *reader, uint64_t address)
{
    ZydisAccessedFlagsMask old = ARITHMETIC_FLAGS;
    struct instruction instruction;

    for (int i = 0; old && i < HORIZON && decoder_read(reader, address, &instruction); i++) {
        const ZydisAccessedFlags *flags = instruction.decoded.cpu_flags;
        ZydisInstructionCategory category = instruction.decoded.meta.category;
        bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR;

        if (category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET ||
            (jumps && instruction_slot(&instruction)))
            return false;
        if ((flags && (flags->tested & old)) ||
            (!jumps && instruction_leaves_straight_line(&instruction)))
            return true;
        if (flags && surely_writes_flags(&instruction))
            old &= ~(flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
        address = jumps ? instruction_target(&instruction) : instruction.next;
    }
    return old != 0;
}

static void classify(const struct instruction *instruction, struct prologue_point *point)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    ZydisInstructionCategory category = decoded->meta.category;
    uint8_t family = decoded->opcode & 0xf0;

    point->branch_target = instruction_target(instruction);
    if (point->branch_target && category == ZYDIS_CATEGORY_UNCOND_BR) {
        point->form = FORM_JUMP;
        point->jump_target = point->branch_target;
    } else if (point->branch_target && category == ZYDIS_CATEGORY_CALL) {
        point->form = FORM_CALL;
    } else if (point->branch_target && (family == 0x70 || family == 0x80)) {
        point->form = FORM_BRANCH;
        point->detail = decoded->opcode & 0xf;
    } else if (decoded->mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
        point->form = FORM_SYSTEM_CALL;
    } else if (decoded->mnemonic != ZYDIS_MNEMONIC_ENDBR64 &&
               (!instruction_leaves_straight_line(instruction) || category == ZYDIS_CATEGORY_RET ||
                (category == ZYDIS_CATEGORY_UNCOND_BR && instruction_slot(instruction)))) {
        point->form = FORM_PLAIN;
        if (decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
            point->detail = decoded->raw.disp.offset;
    }
}

/*
 * It gets no breakpoint. A nop that marks the place for a probe has at most five bytes, or follows
 * such a one. The nop that clang puts at the start of a patchable function has a displacement.
 */
static bool is_padding(const struct instruction *instruction, ZydisInstructionCategory before)
{
    return (before == ZYDIS_CATEGORY_UNCOND_BR || before == ZYDIS_CATEGORY_RET) &&
           instruction->decoded.mnemonic == ZYDIS_MNEMONIC_NOP &&
           instruction->decoded.length > NEAR_JUMP_BYTES && !instruction->decoded.raw.disp.value;
}

/* A bit for each of the first bytes at which another instruction starts, or may start. */
static uint8_t find_later_starts(struct code_reader *reader, struct instruction instruction)
{
    uint64_t start = instruction.address;
    uint8_t starts = 0;

    while (instruction.next - start < CHAR_BIT) {
        uint64_t address = instruction.next;
        ZydisInstructionCategory before = instruction.decoded.meta.category;

        if (!decoder_read(reader, address, &instruction))
            instruction = (struct instruction){.next = address + 1};
        if (!is_padding(&instruction, before))
            starts |= 1 << (address - start);
    }
    return starts;
}

static bool writes_memory(const struct instruction *instruction)
{
    for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
        if (instruction->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    }
    return false;
}

static bool returns_without_effect(struct code_reader *reader, uint64_t address)
{
    struct instruction instruction;

    for (int i = 0; i < HORIZON && decoder_read(reader, address, &instruction); i++) {
        if (instruction.decoded.meta.category == ZYDIS_CATEGORY_RET)
            return true;
        if (instruction_leaves_straight_line(&instruction) || writes_memory(&instruction))
            return false;
        address = instruction.next;
    }
    return false;
}

static int read_point(struct reading *reading, uint64_t address, struct machine_state state);

static int follow(struct reading *reading, uint64_t from, uint64_t to,
                  const struct machine_state *state)
{
    const struct prologue_request *request = reading->request;

    if (request->must_write && returns_without_effect(&reading->reader, to))
        return WAY_NEEDLESS;
    return request->is_only_way(request->context, from, to, true) ? read_point(reading, to, *state)
                                                                  : WAY_BLOCKED;
}

static void follow_ways(struct reading *reading, const struct instruction *instruction,
                        struct machine_state *state, struct prologue_point *point)
{
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    bool is_null_on = state->has_tested_null && mnemonic == ZYDIS_MNEMONIC_JNZ;
    bool is_null_at_target = state->has_tested_null && mnemonic == ZYDIS_MNEMONIC_JZ;

    /* What follows a call is reached only through it. */
    if (point->form == FORM_JUMP || point->form == FORM_CALL || is_null_on)
        point->ways[WAY_ON] = WAY_NEEDLESS;
    else if (point->form == FORM_BRANCH || (!instruction_leaves_straight_line(instruction) &&
                                            apply(reading->request, state, instruction)))
        point->ways[WAY_ON] = follow(reading, point->address, instruction->next, state);

    if (!point->branch_target || is_null_at_target)
        point->ways[WAY_BRANCH] = WAY_NEEDLESS;
    else if (point->form == FORM_JUMP || point->form == FORM_BRANCH)
        point->ways[WAY_BRANCH] = follow(reading, point->address, point->branch_target, state);
}

static int read_point(struct reading *reading, uint64_t address, struct machine_state state)
{
    struct prologue_point point = {.address = address,
                                   .ways = {WAY_BLOCKED, WAY_BLOCKED},
                                   .frame_bytes = (int32_t)state.frame_bytes,
                                   .uses_red_zone = state.uses_red_zone};
    size_t index = reading->points.count;
    struct instruction instruction;

    if (index == PROLOGUE_MAX_POINTS || !find_places(reading->request, &state, &point) ||
        !decoder_read(&reading->reader, address, &instruction))
        return WAY_BLOCKED;
    point.length = instruction.decoded.length;
    machine_code_read(reading->reader.code, address, point.bytes, sizeof(point.bytes));
    classify(&instruction, &point);
    point.later_starts = find_later_starts(&reading->reader, instruction);
    point.needs_flags = needs_flags(&reading->reader, address);
    point.target_needs_flags =
        point.branch_target && needs_flags(&reading->reader, point.branch_target);
    vector_push(&reading->points, point);
    follow_ways(reading, &instruction, &state, &point);
    reading->points.items[index] = point;
    return (int)index;
}

prologue_points prologue_read(struct machine_code code, const struct prologue_request *request)
{
    struct reading reading = {request, .reader.code = code};
    struct machine_state state = {0};

    for (size_t i = 0; i < ARRAY_LENGTH(entry_places); i++)
        state.registers[entry_places[i]] = (uint8_t)(i + 1);
    read_point(&reading, request->entry, state);
    return reading.points;
}
