/*
 * A stub leaves every register as it found it: a compiler may rely on a function that it knows not
 * changing one. Most calls take only its first part:
 *
 *         save scratch registers; to `slow` if the gate is awake and needed; restore them
 * resume: what the diverted instruction did; jump back
 * slow:   restore them; call the gate; jump to `resume`, or return with the stand-in's block
 *
 * A stub that records has only the last two parts.
 */
#include "arch/diversion.h"
#include "arch/x86_64/assembler.h"
#include "arch/x86_64/stub_layout.h"
#include "wire/gate.h"
#include "wire/spliced.h"

enum {
    PREFIX_TWO_BYTES = 0x66,
    OPCODE_ADD = 0x03,
    OPCODE_SUBTRACT_WITH_BORROW = 0x1b,
    OPCODE_XOR_BYTE = 0x32,
    OPCODE_COMPARE = 0x3b,
    OPCODE_MULTIPLY = 0x0faf,
    OPCODE_MULTIPLY_BY_CONSTANT = 0x69,
    OPCODE_PUSH_FLAGS = 0x9c,
    OPCODE_POP_FLAGS = 0x9d,
    OPCODE_RETURN = 0xc3,
    /* These take one of the operations below in place of a register. */
    OPCODE_BYTE_WITH_BYTE = 0x80,
    OPCODE_WITH_CONSTANT = 0x81,
    OPCODE_WITH_BYTE = 0x83,
    OPCODE_SHIFT = 0xc1,
    OPCODE_WITH_OPERAND = 0xff,
    OPERATION_PUSH = 6,
    OPERATION_LEFT = 4,
    OPERATION_RIGHT = 5,
    OPERATION_XOR = 6,
    OPERATION_COMPARE = 7,

    IF_NOT_BELOW = 3,
    IF_EQUAL = 4,
    IF_UNEQUAL = 5,
    IF_NOT_ABOVE = 6,

    SECOND_BYTE_OF_RCX = 5, /* ch, in an instruction on bytes */
    MAX_SCRATCH = 3,
    TABLES = SPLICED_TABLES_OFFSET - SPLICED_STATE_OFFSET,
    SLOTS = TABLES + offsetof(struct spliced_tables, slots),
};

struct stub {
    struct assembler code;
    const struct diversion *diversion;
    const struct stub_call *call;
    const struct stub_setting *setting;
    int frame_bytes; /* from the stack pointer at the stub's start to the return address */
    int gap_bytes;   /* what it steps over before it saves anything */
    size_t slow_jumps[3];
    size_t slow_jump_count;
};

/* Each can be named as a byte without a prefix. */
static const int scratch[MAX_SCRATCH] = {RAX, RCX, RDX};

/* Only multiplying a size by a count needs the third. */
static int scratch_count(const struct stub *stub)
{
    return stub->call->count == STUB_NO_ARGUMENT ? 2 : MAX_SCRATCH;
}

static void with_byte(struct stub *stub, unsigned opcode, int operation, struct operand operand,
                      int constant)
{
    assemble(&stub->code, opcode, operation, operand);
    assemble_number(&stub->code, (uint64_t)constant, 1);
}

static void move_stack(struct stub *stub, int bytes)
{
    if (bytes)
        assemble(&stub->code, WIDE | OPCODE_ADDRESS, RSP, in_memory(RSP, bytes));
}

/* Unlike assemble_constant, it has the same length for every address. */
static void load_state_address(struct stub *stub)
{
    assemble_number(&stub->code, (0xb8 | RCX) << 8 | 0x48, 2);
    assemble_number(&stub->code, stub->setting->gate_state, 8);
}

/*
 * Leaves the address of the gate's state in rcx. Returns the jump that is taken while the gate is
 * asleep, before rax has been saved.
 */
static size_t save(struct stub *stub)
{
    move_stack(stub, -stub->gap_bytes);
    if (stub->diversion->saves_flags)
        assemble_number(&stub->code, OPCODE_PUSH_FLAGS, 1);
    for (int i = scratch_count(stub); i-- > 1;)
        assemble_push(&stub->code, scratch[i]);
    load_state_address(stub);
    assemble_number(&stub->code, PREFIX_TWO_BYTES, 1);
    with_byte(stub, OPCODE_WITH_BYTE, OPERATION_COMPARE,
              in_memory(RCX, offsetof(struct gate_state, semaphore)), 0);

    size_t asleep_jump = assemble_jump(&stub->code, IF_EQUAL, stub->code.origin);
    assemble_push(&stub->code, RAX);
    return asleep_jump;
}

/* Returns where rax has been restored. */
static uint64_t restore(struct stub *stub)
{
    assemble_pop(&stub->code, RAX);

    uint64_t rest = assembler_here(&stub->code);
    for (int i = 1; i < scratch_count(stub); i++)
        assemble_pop(&stub->code, scratch[i]);
    if (stub->diversion->saves_flags)
        assemble_number(&stub->code, OPCODE_POP_FLAGS, 1);
    move_stack(stub, stub->gap_bytes);
    return rest;
}

/* Where an argument is between save and restore. */
static struct operand argument(const struct stub *stub, int index)
{
    int place = stub->diversion->point->places[index];
    int saved_bytes = 8 * (scratch_count(stub) + stub->diversion->saves_flags) + stub->gap_bytes;

    for (int i = 0; i < scratch_count(stub); i++) {
        if (place == scratch[i])
            return in_memory(RSP, 8 * i);
    }
    return place >= 0 ? in_register(place)
                      : in_memory(RSP, saved_bytes + stub->frame_bytes + place);
}

static void go_slow(struct stub *stub, int condition)
{
    stub->slow_jumps[stub->slow_jump_count++] =
        assemble_jump(&stub->code, condition, stub->code.origin);
}

/* As samples_may_hold. */
static void test_filter(struct stub *stub)
{
    /* movzx eax, word [rcx + rax * 2 + the offset that follows] */
    static const uint8_t load_slot[] = {0x0f, 0xb7, 0x84, 0x41};
    struct operand pointer = argument(stub, stub->call->pointer);
    struct assembler *code = &stub->code;

    assemble(code, OPCODE_LOAD, RAX, pointer);
    with_byte(stub, OPCODE_SHIFT, OPERATION_RIGHT, in_register(RAX), FILTER_SHIFT);
    vector_append(&code->bytes, load_slot, sizeof(load_slot));
    assemble_number(code, TABLES, sizeof(int32_t));
    assemble(code, OPCODE_LOAD, RCX, pointer);
    with_byte(stub, OPCODE_SHIFT, OPERATION_RIGHT, in_register(RCX), FILTER_TAG_SHIFT);
    with_byte(stub, OPCODE_BYTE_WITH_BYTE, OPERATION_XOR, in_register(RAX), -1);
    assemble(code, OPCODE_XOR_BYTE, RAX, in_register(RCX));
    assemble(code, OPCODE_XOR_BYTE, RAX, in_register(SECOND_BYTE_OF_RCX));
    assemble(code, OPCODE_WITH_CONSTANT, OPERATION_COMPARE, in_register(RAX));
    assemble_number(code, 2 * FILTER_ONE - 1, 4);
    go_slow(stub, IF_NOT_BELOW);
}

/* As sampler_skip, on the thread's slot. A countdown that has run out is not written back. */
static void count_down(struct stub *stub)
{
    static const uint8_t load_thread_pointer[] = {0x64, OPCODE_LOAD, 0x04, 0x25, 0, 0, 0, 0};
    struct operand left = in_memory(RAX, SLOTS + offsetof(struct spliced_slot, sampler.left));
    struct operand size = argument(stub, stub->call->size);
    struct assembler *code = &stub->code;

    if (stub->call->count != STUB_NO_ARGUMENT) {
        assemble(code, WIDE | OPCODE_LOAD, RDX, size);
        assemble(code, WIDE | OPCODE_MULTIPLY, RDX, argument(stub, stub->call->count));
        size = in_register(RDX);
    }
    vector_append(&code->bytes, load_thread_pointer, sizeof(load_thread_pointer));
    assemble(code, OPCODE_MULTIPLY_BY_CONSTANT, RAX, in_register(RAX));
    assemble_number(code, SPLICED_SLOT_HASH, 4);
    with_byte(stub, OPCODE_SHIFT, OPERATION_RIGHT, in_register(RAX), 32 - SPLICED_SLOT_BITS);
    with_byte(stub, OPCODE_SHIFT, OPERATION_LEFT, in_register(RAX),
              __builtin_ctz(SPLICED_SLOT_BYTES));
    /* The filter's test has used rcx. */
    if (stub->call->gives_up_pointer)
        load_state_address(stub);
    assemble(code, WIDE | OPCODE_ADD, RAX, in_register(RCX));
    assemble(code, OPCODE_LOAD, RCX, in_memory(RCX, offsetof(struct gate_state, stamp)));
    assemble(code, OPCODE_COMPARE, RCX,
             in_memory(RAX, SLOTS + offsetof(struct spliced_slot, stamp)));
    go_slow(stub, IF_UNEQUAL);
    assemble(code, WIDE | OPCODE_LOAD, RCX, left);
    with_byte(stub, WIDE | OPCODE_WITH_BYTE, OPERATION_COMPARE, size, 1);
    assemble(code, WIDE | OPCODE_SUBTRACT_WITH_BORROW, RCX, size);
    go_slow(stub, IF_NOT_ABOVE);
    assemble(code, WIDE | OPCODE_STORE, RCX, left);
}

static void do_instruction(struct stub *stub, const struct prologue_point *point)
{
    uint64_t target = stub->setting->bias + point->branch_target;
    uint64_t next = stub->setting->bias + point->address + point->length;
    struct assembler *code = &stub->code;
    size_t start = code->bytes.count;
    int32_t distance;

    if (point->form == FORM_JUMP || point->form == FORM_BRANCH) {
        assemble_jump(code, point->form == FORM_BRANCH ? point->detail : ALWAYS, target);
        return;
    }
    vector_append(&code->bytes, point->bytes, point->length);
    if (point->detail) {
        memcpy(&distance, point->bytes + point->detail, sizeof(distance));
        assembler_aim(code, start + point->detail, point->length - point->detail - sizeof(distance),
                      next + (uint64_t)(int64_t)distance);
    }
}

static void resume(struct stub *stub)
{
    const struct prologue_point *first = stub->diversion->point;
    const struct prologue_point *last =
        stub->setting->is_usual ? point_last_covered(first, stub->diversion->length) : first;

    if (stub->diversion->method == DIVERT_BRANCH) {
        assemble_jump(&stub->code, ALWAYS, stub->setting->bias + first->branch_target);
        return;
    }
    for (const struct prologue_point *point = first; point <= last; point++)
        do_instruction(stub, point);
    if (last->form != FORM_JUMP)
        assemble_jump(&stub->code, ALWAYS, stub->setting->bias + last->address + last->length);
}

/* The index of a place among the words that the gate sees. */
static uint16_t word_at(const struct stub *stub, int place)
{
    return (uint16_t)(STUB_SAVED_WORDS + (ARCH_RED_ZONE_BYTES + stub->frame_bytes + place) / 8);
}

static uint16_t word_of(const struct stub *stub, int index)
{
    if (index < 0)
        return index == STUB_THE_SIZE ? SPLICED_THE_SIZE : SPLICED_NOWHERE;

    int place = stub->diversion->point->places[index];
    return place == PLACE_LOST ? SPLICED_NOWHERE
           : place >= 0        ? (uint16_t)place
                               : word_at(stub, place);
}

static void describe_site(struct stub *stub)
{
    const struct stub_call *call = stub->call;
    const struct diversion *diversion = stub->diversion;
    const uint64_t bias = stub->setting->bias;
    struct spliced_site site = {.stand_in = call->stand_in ? bias + call->stand_in : 0,
                                .resumes_at = bias + (diversion->method == DIVERT_BRANCH
                                                          ? diversion->point->branch_target
                                                          : diversion->point->address),
                                .stand_in_arguments = {word_of(stub, call->stand_in_arguments[0]),
                                                       word_of(stub, call->stand_in_arguments[1])},
                                .action = call->action,
                                .traits = call->traits,
                                .detail = call->detail,
                                .pointer = word_of(stub, call->pointer),
                                .size = word_of(stub, call->size),
                                .count = word_of(stub, call->count),
                                .return_address = word_at(stub, 0)};

    for (int i = 0; i < ARCH_ARGUMENT_REGISTERS; i++)
        site.arguments[i] = word_of(stub, i);
    for (int i = 0; i < ARCH_PRESERVED_REGISTERS; i++)
        site.preserved[i] = word_of(stub, ARCH_ARGUMENT_REGISTERS + i);
    vector_append(&stub->code.bytes, (const uint8_t *)&site, sizeof(site));
}

/* The preserved registers go back by way of the stack, since one may lie in another. */
static void return_early(struct stub *stub)
{
    const int32_t *places = stub->diversion->point->places;
    const int first = ARCH_ARGUMENT_REGISTERS;
    const int end = ARRAY_LENGTH(entry_places);
    int above = ARCH_RED_ZONE_BYTES + stub->frame_bytes;

    for (int i = first; i < end; i++) {
        assemble(&stub->code, OPCODE_WITH_OPERAND, OPERATION_PUSH,
                 places[i] >= 0 ? in_register(places[i])
                                : in_memory(RSP, 8 * (i - first) + above + places[i]));
    }
    for (int i = end; i-- > first;)
        assemble_pop(&stub->code, entry_places[i]);
    move_stack(stub, above);
    assemble_number(&stub->code, OPCODE_RETURN, 1);
}

/* Returns where the distance of its jump to `resume_address` lies. */
static size_t enter_gate(struct stub *stub, uint64_t resume_address)
{
    struct assembler *code = &stub->code;

    move_stack(stub, -ARCH_RED_ZONE_BYTES);
    assemble_number(code, 0x15ff, 2); /* a call to the address that lies at a distance */

    size_t entry_distance = code->bytes.count;
    assemble_number(code, 0, sizeof(int32_t));
    move_stack(stub, ARCH_RED_ZONE_BYTES);

    size_t resume_distance = assemble_jump(code, ALWAYS, resume_address);
    size_t early_distance = assemble_jump(code, ALWAYS, resume_address);
    describe_site(stub);
    assembler_aim(code, entry_distance, 0, assembler_here(code));
    assemble_number(
        code, stub->setting->gate_entry + (stub->diversion->saves_flags ? 0 : STUB_QUICK_ENTRY), 8);
    if (stub->call->may_return_early) {
        assembler_aim(code, early_distance, 0, assembler_here(code));
        return_early(stub);
    }
    return resume_distance;
}

static void write_sampling(struct stub *stub)
{
    const struct stub_call *call = stub->call;
    size_t asleep_jump = save(stub);

    if (call->gives_up_pointer)
        test_filter(stub);
    if (call->always_enters)
        go_slow(stub, ALWAYS);
    else if (call->size != STUB_NO_ARGUMENT)
        count_down(stub);
    assembler_aim(&stub->code, asleep_jump, 0, restore(stub));

    uint64_t resume_address = assembler_here(&stub->code);
    resume(stub);
    for (size_t i = 0; i < stub->slow_jump_count; i++)
        assembler_aim(&stub->code, stub->slow_jumps[i], 0, assembler_here(&stub->code));
    restore(stub);
    enter_gate(stub, resume_address);
}

static void write_recording(struct stub *stub)
{
    size_t resume_distance = enter_gate(stub, stub->code.origin);

    assembler_aim(&stub->code, resume_distance, 0, assembler_here(&stub->code));
    resume(stub);
}

byte_list diversion_write_stub(const struct diversion *diversion, const struct stub_call *call,
                               const struct stub_setting *setting, uint64_t address)
{
    const struct prologue_point *point = diversion->point;
    struct stub stub = {{.origin = address},
                        diversion,
                        call,
                        setting,
                        .frame_bytes = point->frame_bytes + (point->form == FORM_CALL ? 8 : 0),
                        .gap_bytes = point->uses_red_zone ? ARCH_RED_ZONE_BYTES : 0};

    if (call->traits & SPLICED_RECORDS)
        write_recording(&stub);
    else
        write_sampling(&stub);
    if (stub.code.is_out_of_reach)
        vector_free(&stub.code.bytes);
    return stub.code.bytes;
}
