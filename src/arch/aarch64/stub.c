/*
 * A stub leaves the flags and every register as it found them. Only one that samples changes x16
 * and x17, as any call may. Most calls take only its first part:
 *
 *         to `slow` if the gate is awake and needed
 * resume: what the diverted instruction did; jump back
 * slow:   undo the prologue; call the gate; return with the stand-in's block, or else do the
 *         prologue again and jump to `resume`
 *
 * A stub that records has the last part, and then `resume`.
 */
#include "arch/aarch64/assembler.h"
#include "arch/aarch64/entry_state.h"
#include "arch/aarch64/stub_layout.h"
#include "arch/diversion.h"
#include "wire/gate.h"
#include "wire/spliced.h"

/* These take their registers from assemble_registers. */
#define CODE_ADD 0x8b000000U /* these five may shift their second operand */
#define CODE_SUBTRACT 0xcb000000U
#define CODE_OR 0xaa000000U
#define CODE_XOR 0xca000000U
#define CODE_XOR_INVERTED 0xca200000U
#define SHIFTED_LEFT(bits) ((uint32_t)(bits) << 10)
#define SHIFTED_RIGHT(bits) (1U << 22 | SHIFTED_LEFT(bits))
#define CODE_MULTIPLY 0x9b007c00U
#define CODE_BITS(first, last)                                                                     \
    (0xd3400000U | (first) << 16 | (last) << 10) /* moved to the right                             \
                                                  */
#define CODE_DECREMENT 0xd1000400U
#define CODE_LOAD_HALF(offset) (0x79400000U | (uint32_t)(offset) / 2 << 10)
#define CODE_LOAD_32(offset) (0xb9400000U | (uint32_t)(offset) / 4 << 10)
#define CODE_LOAD(offset) (0xf9400000U | (uint32_t)(offset) / 8 << 10)
#define CODE_STORE(offset) (0xf9000000U | (uint32_t)(offset) / 8 << 10)
#define CODE_CALL_REGISTER 0xd63f0000U

#define CODE_PUSH_PAIR(first, second) (0xa9bf03e0U | (second) << 10 | (first))
#define CODE_POP_PAIR(first, second) (0xa8c103e0U | (second) << 10 | (first))
#define SIGNING_TO_CHECKING 0x80U

enum {
    /* A stub that samples keeps the gate's state in one register, and has three for the rest. */
    STATE = SCRATCH,
    PLACE = OTHER_SCRATCH,
    FIRST = 14,
    SECOND = 15,

    TABLES = SPLICED_TABLES_OFFSET - SPLICED_STATE_OFFSET,
    SLOTS = TABLES + offsetof(struct spliced_tables, slots),
    MAX_SLOW_JUMPS = 5,
};

_Static_assert(SPLICED_IS_DONE == 1, "a stub tests the lowest bit of the answer");

struct stub {
    struct assembler code;
    const struct diversion *diversion;
    const struct stub_call *call;
    const struct stub_setting *setting;
    const struct prologue_point *entry;
    struct entry_state state; /* at the diverted instruction */
    size_t slow_jumps[MAX_SLOW_JUMPS];
    size_t slow_jump_count;
};

static struct instruction instruction_at(const struct stub *stub,
                                         const struct prologue_point *point)
{
    return decoder_decode(code_at(point->bytes), stub->setting->bias + point->address);
}

static void go_slow(struct stub *stub, uint32_t branch)
{
    stub->slow_jumps[stub->slow_jump_count++] =
        assemble_branch(&stub->code, branch, assembler_here(&stub->code));
}

/* As samples_may_hold. */
static void test_filter(struct stub *stub)
{
    struct assembler *code = &stub->code;
    const int pointer = stub->call->pointer;

    assemble_registers(code, CODE_BITS(FILTER_SHIFT, 31), PLACE, pointer, 0);
    assemble_registers(code, CODE_ADD | SHIFTED_LEFT(1), PLACE, STATE, PLACE);
    assemble_addition(code, PLACE, PLACE, TABLES);
    assemble_registers(code, CODE_LOAD_HALF(0), FIRST, PLACE, 0);
    assemble_registers(code, CODE_XOR_INVERTED | SHIFTED_RIGHT(8), SECOND, pointer, pointer);
    assemble_registers(code, CODE_BITS(FILTER_TAG_SHIFT, FILTER_TAG_SHIFT + 7), SECOND, SECOND, 0);
    assemble_registers(code, CODE_XOR, FIRST, FIRST, SECOND);
    assemble_addition(code, FIRST, FIRST, 1);
    assemble_registers(code, CODE_BITS(__builtin_ctz(2 * FILTER_ONE), 63), FIRST, FIRST, 0);
    go_slow(stub, CODE_UNLESS_ZERO | FIRST);
}

/*
 * As sampler_skip, on the thread's slot. A countdown that has run out is not written back. A size
 * of 0, or one that looks negative, is left to the gate.
 */
static void count_down(struct stub *stub)
{
    const size_t left = offsetof(struct spliced_slot, sampler.left);
    struct assembler *code = &stub->code;
    int size = stub->call->size;

    assemble(code, CODE_READ_THREAD_POINTER | PLACE);
    assemble_constant(code, FIRST, SPLICED_SLOT_HASH, true);
    assemble_registers(code, CODE_MULTIPLY, PLACE, PLACE, FIRST);
    assemble_registers(code, CODE_BITS(32 - SPLICED_SLOT_BITS, 31), PLACE, PLACE, 0);
    assemble_registers(code, CODE_ADD | SHIFTED_LEFT(__builtin_ctz(SPLICED_SLOT_BYTES)), PLACE,
                       STATE, PLACE);
    assemble_addition(code, PLACE, PLACE, SLOTS);
    assemble_registers(code, CODE_LOAD_32(offsetof(struct gate_state, stamp)), FIRST, STATE, 0);
    assemble_registers(code, CODE_LOAD_32(offsetof(struct spliced_slot, stamp)), SECOND, PLACE, 0);
    assemble_registers(code, CODE_XOR, FIRST, FIRST, SECOND);
    go_slow(stub, CODE_UNLESS_ZERO | FIRST);
    if (stub->call->count != STUB_NO_ARGUMENT) {
        assemble_registers(code, CODE_MULTIPLY, STATE, size, stub->call->count);
        size = STATE;
    }
    assemble_registers(code, CODE_LOAD(left), FIRST, PLACE, 0);
    assemble_registers(code, CODE_SUBTRACT, FIRST, FIRST, size);
    assemble_registers(code, CODE_DECREMENT, SECOND, FIRST, 0);
    assemble_registers(code, CODE_DECREMENT, STATE, size, 0);
    assemble_registers(code, CODE_OR, SECOND, SECOND, STATE);
    go_slow(stub, CODE_IF_NEGATIVE | SECOND);
    assemble_registers(code, CODE_STORE(left), FIRST, PLACE, 0);
}

/* A branch under a condition reaches less far than a jump, so it becomes a branch around one. */
static void do_instruction(struct stub *stub, const struct instruction *instruction)
{
    struct assembler *code = &stub->code;

    if (instruction->kind == KIND_ADDRESS && instruction->registers[0] != NO_REGISTER) {
        assemble_constant(code, instruction->registers[0], instruction->target, false);
    } else if (instruction->kind == KIND_BRANCH) {
        assemble_branch(code, instruction->bits, assembler_here(code) + 8);
        assemble_branch(code, CODE_JUMP, instruction->next);
        assemble_branch(code, CODE_JUMP, instruction->target);
    } else if (instruction->kind >= KIND_JUMP && instruction->target) {
        assemble_branch(code, CODE_JUMP, instruction->target);
    } else {
        assemble(code, instruction->bits);
    }
}

/* A call that was led here has set x30 already, so it is done by a jump. */
static void resume(struct stub *stub)
{
    struct instruction diverted = instruction_at(stub, stub->diversion->point);

    do_instruction(stub, &diverted);
    if (diverted.kind < KIND_JUMP)
        assemble_branch(&stub->code, CODE_JUMP, diverted.next);
}

static void undo_prologue(struct stub *stub)
{
    const struct entry_state *state = &stub->state;
    const uint32_t saved = entry_state_saved_changes(state);

    for (int number = 0; number < SP; number++) {
        int32_t offset = state->frame_bytes - state->saved_at[number];

        stub->code.is_out_of_reach |= (saved & bit_of_register(number)) && offset % 8;
        if (saved & bit_of_register(number))
            assemble_registers(&stub->code, CODE_LOAD(offset), number, SP, 0);
    }
    assemble_addition(&stub->code, SP, SP, (uint64_t)state->frame_bytes);
    if (state->signing)
        assemble(&stub->code, state->signing | SIGNING_TO_CHECKING);
}

/* Its branches have gone the way that leads here, and would again. */
static void redo_prologue(struct stub *stub)
{
    for (const struct prologue_point *point = stub->entry; point < stub->diversion->point;
         point++) {
        struct instruction instruction = instruction_at(stub, point);

        if (instruction.kind < KIND_JUMP && instruction.kind != KIND_LANDING_PAD)
            do_instruction(stub, &instruction);
    }
}

static uint16_t word_of(const struct stub *stub, int index)
{
    const uint32_t lost = stub->state.changed & ~entry_state_saved_changes(&stub->state);

    if (index < 0)
        return index == STUB_THE_SIZE ? SPLICED_THE_SIZE : SPLICED_NOWHERE;
    return lost & bit_of_register(index) ? SPLICED_NOWHERE : (uint16_t)index;
}

static void describe_site(struct stub *stub)
{
    const struct diversion *diversion = stub->diversion;
    struct spliced_site site = {
        .stand_in = stub->call->stand_in ? stub->setting->bias + stub->call->stand_in : 0,
        .action = stub->call->action,
        .traits = stub->call->traits,
        .detail = stub->call->detail};
    const uint8_t padding[INSTRUCTION_BYTES] = {0};

    site.resumes_at =
        stub->setting->bias + (diversion->method == DIVERT_BRANCH ? diversion->point->branch_target
                                                                  : stub->entry->address);
    site.stand_in_arguments[0] = word_of(stub, stub->call->stand_in_arguments[0]);
    site.stand_in_arguments[1] = word_of(stub, stub->call->stand_in_arguments[1]);
    site.pointer = word_of(stub, stub->call->pointer);
    site.size = word_of(stub, stub->call->size);
    site.count = word_of(stub, stub->call->count);
    site.return_address = STUB_WORD_LINK;
    for (int i = 0; i < ARCH_ARGUMENT_REGISTERS; i++)
        site.arguments[i] = word_of(stub, i);
    for (int i = 0; i < ARCH_PRESERVED_REGISTERS; i++)
        site.preserved[i] = (uint16_t)(i ? FIRST_PRESERVED + i - 1 : FP);
    vector_append(&stub->code.bytes, (const uint8_t *)&site, sizeof(site));
    vector_append(&stub->code.bytes, padding, -sizeof(site) % INSTRUCTION_BYTES);
}

/* No copy of the return address stays at the slot, where it would pass for the function's own. */
static void enter_gate(struct stub *stub)
{
    struct assembler *code = &stub->code;

    undo_prologue(stub);
    assemble(code, CODE_PUSH_PAIR(SCRATCH, LR));
    assemble_constant(code, SCRATCH, stub->setting->gate_entry, false);
    assemble_registers(code, CODE_CALL_REGISTER, 0, SCRATCH, 0);

    size_t past_site = assemble_branch(code, CODE_JUMP, assembler_here(code));
    describe_site(stub);
    if (stub->call->may_return_early) {
        uint64_t early = assembler_here(code);

        assemble(code, CODE_POP_PAIR(SCRATCH, LR));
        assemble(code, CODE_RETURN);
        assembler_aim(code, past_site, assembler_here(code));
        assemble_branch(code, CODE_IF_ODD | SCRATCH, early);
    } else {
        assembler_aim(code, past_site, assembler_here(code));
    }
    assemble_registers(code, CODE_LOAD(0), SCRATCH, SP, 0);
    assemble_registers(code, CODE_LOAD(8), LR, SP, 0);
    assemble_registers(code, CODE_STORE(8), ZERO, SP, 0);
    assemble_addition(code, SP, SP, 16);
    redo_prologue(stub);
}

static void write_sampling(struct stub *stub)
{
    const struct stub_call *call = stub->call;
    struct assembler *code = &stub->code;

    assemble_constant(code, STATE, stub->setting->gate_state, false);
    assemble_registers(code, CODE_LOAD_HALF(offsetof(struct gate_state, semaphore)), PLACE, STATE,
                       0);

    size_t asleep_jump = assemble_branch(code, CODE_IF_ZERO | PLACE, assembler_here(code));
    assemble(code, CODE_PUSH_PAIR(FIRST, SECOND));
    if (call->gives_up_pointer)
        test_filter(stub);
    if (call->always_enters)
        go_slow(stub, CODE_JUMP);
    else if (call->size != STUB_NO_ARGUMENT)
        count_down(stub);
    assemble(code, CODE_POP_PAIR(FIRST, SECOND));

    uint64_t resume_address = assembler_here(code);
    assembler_aim(code, asleep_jump, resume_address);
    resume(stub);
    for (size_t i = 0; i < stub->slow_jump_count; i++)
        assembler_aim(code, stub->slow_jumps[i], assembler_here(code));
    assemble(code, CODE_POP_PAIR(FIRST, SECOND));
    enter_gate(stub);
    assemble_branch(code, CODE_JUMP, resume_address);
}

byte_list diversion_write_stub(const struct diversion *diversion, const struct stub_call *call,
                               const struct stub_setting *setting, uint64_t address)
{
    struct stub stub = {{.origin = address},
                        diversion,
                        call,
                        setting,
                        .entry = diversion->point - diversion->point->detail};

    for (const struct prologue_point *point = stub.entry; point < diversion->point; point++) {
        struct instruction instruction = instruction_at(&stub, point);

        if (instruction.kind < KIND_JUMP)
            entry_state_apply(&stub.state, &instruction);
    }
    if (call->traits & SPLICED_RECORDS) {
        enter_gate(&stub);
        resume(&stub);
    } else {
        write_sampling(&stub);
    }
    if (stub.code.is_out_of_reach)
        vector_free(&stub.code.bytes);
    return stub.code.bytes;
}
