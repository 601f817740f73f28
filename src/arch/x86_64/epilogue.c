#include "arch/epilogue.h"

#include "arch/x86_64/decoder.h"
#include "base/word_map.h"

enum {
    MAX_INSTRUCTIONS = 4000,
    MAX_CALL_LENGTH = 7,
    MAX_STARTUP_INSTRUCTIONS = 10,
    STACK_ALIGNMENT = 16,
    NOWHERE = INT32_MIN,
};

/*
 * One path from the address towards a `ret`. Its offsets count from the frame's rsp, or from its
 * rbp once an instruction has restored rsp from that.
 */
struct path {
    uint64_t address;
    bool from_bp;
    bool bp_changed;
    int64_t sp;
    int64_t untouched; /* the stack from here up still holds what it holds now */
    int64_t bp_at;
    int64_t bx_at;
    int64_t call_sp; /* at the first call */
};

static bool is_signal_return(struct machine_code code, uint64_t address)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t expected[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    uint8_t bytes[sizeof(expected)];

    return machine_code_read(code, address, bytes, sizeof(bytes)) == sizeof(bytes) &&
           memcmp(bytes, expected, sizeof(bytes)) == 0;
}

static bool is_call(const struct instruction *instruction)
{
    return instruction->decoded.meta.category == ZYDIS_CATEGORY_CALL;
}

static bool find_call_before(struct code_reader *reader, uint64_t end, struct instruction *call)
{
    /* A direct call first: the end of its operand can look like a shorter call. */
    static const uint64_t lengths[] = {5, 2, 3, 6, 4, MAX_CALL_LENGTH};

    for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++) {
        if (decoder_read(reader, end - lengths[i], call) && call->next == end && is_call(call) &&
            (!instruction_target(call) ||
             machine_code_segment_at(reader->code, instruction_target(call))))
            return true;
    }
    return false;
}

/* musl's outermost frames call main, or a thread's function, and then exit. They never return. */
static bool is_startup_code(struct code_reader *reader, struct exit_functions exits,
                            struct instruction instruction)
{
    bool called_program = false;

    for (int i = 0; i < MAX_STARTUP_INSTRUCTIONS; i++) {
        uint64_t target = instruction_target(&instruction);

        if (!is_call(&instruction) && instruction_writes(&instruction, ZYDIS_REGISTER_RIP))
            return false;
        if (target && (target == exits.process || target == exits.thread))
            return called_program;
        called_program |= is_call(&instruction) && !target;
        if (!decoder_read(reader, instruction.next, &instruction))
            return false;
    }
    return false;
}

static void pop(struct path *path, bool into_bp, bool into_bx)
{
    if (path->sp >= path->untouched && into_bp)
        path->bp_at = path->sp;
    if (path->sp >= path->untouched && into_bx)
        path->bx_at = path->sp;
    path->sp += 8;
}

/* Applies an instruction that changes rsp. Returns false if it does so in an unknown way. */
static bool move_stack(struct path *path, const struct instruction *instruction)
{
    int64_t amount;

    if (instruction_stack_growth(instruction, &amount)) {
        if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_POP)
            pop(path, instruction_has_register(instruction, 0, ZYDIS_REGISTER_RBP),
                instruction_has_register(instruction, 0, ZYDIS_REGISTER_RBX));
        else
            path->sp -= amount;
    } else if (!path->bp_changed && instruction_restores_sp_from_bp(instruction, &amount)) {
        *path =
            (struct path){path->address, true, false, amount, amount, NOWHERE, NOWHERE, NOWHERE};
        if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE)
            pop(path, true, false);
    } else {
        return false;
    }
    if (path->sp > path->untouched)
        path->untouched = path->sp;
    return true;
}

static uint64_t slot_below(int64_t cfa, int64_t place)
{
    return place == NOWHERE ? 0 : (uint64_t)(cfa - place) / 8;
}

/*
 * A path that runs on past a call that never returns ends in another function's `ret`. Its stack
 * pointer is then off by a word from where the ABI has it at a call, which gives it away.
 */
static bool rule_at_return(const struct path *path, union unwind_rule *rule)
{
    int64_t cfa = path->sp + 8;

    if (path->sp < path->untouched || cfa <= 0 || cfa % 8 || cfa / 8 > UNWIND_MAX_OFFSET_WORDS ||
        (path->call_sp != NOWHERE && (cfa - path->call_sp) % STACK_ALIGNMENT) ||
        slot_below(cfa, path->bp_at) > UNWIND_MAX_SLOT ||
        slot_below(cfa, path->bx_at) > UNWIND_MAX_SLOT)
        return false;
    *rule = (union unwind_rule){.kind = path->from_bp ? UNWIND_BP : UNWIND_SP,
                                .offset_words = (uint64_t)cfa / 8,
                                .bp_slot = slot_below(cfa, path->bp_at),
                                .bx_slot = slot_below(cfa, path->bx_at)};
    return true;
}

/* Breadth first, so the nearest return decides. */
static union unwind_rule search_for_return(struct code_reader *reader, struct path first)
{
    union unwind_rule rule = {.kind = UNWIND_CUT};
    VECTOR(struct path) queue = {0};
    word_set visited = {0};

    vector_push(&queue, first);
    for (size_t i = 0; i < queue.count && i < MAX_INSTRUCTIONS; i++) {
        struct path path = queue.items[i];
        struct instruction instruction;

        if (!decoder_read(reader, path.address, &instruction) || instruction_traps(&instruction) ||
            word_map_find(&visited, path.address + 1))
            continue;
        word_map_obtain(&visited, path.address + 1);

        ZydisInstructionCategory category = instruction.decoded.meta.category;
        if (category == ZYDIS_CATEGORY_RET) {
            if (rule_at_return(&path, &rule))
                break;
            continue;
        }
        if (is_call(&instruction)) {
            if (path.call_sp == NOWHERE)
                path.call_sp = path.sp;
        } else if (instruction_writes(&instruction, ZYDIS_REGISTER_RSP) &&
                   !move_stack(&path, &instruction)) {
            continue;
        }
        path.bp_changed |= instruction_writes(&instruction, ZYDIS_REGISTER_RBP);
        path.address = is_call(&instruction) ? 0 : instruction_target(&instruction);
        if (path.address)
            vector_push(&queue, path);
        path.address = instruction.next;
        if (category != ZYDIS_CATEGORY_UNCOND_BR)
            vector_push(&queue, path);
    }
    vector_free(&queue);
    word_map_free(&visited);
    return rule;
}

union unwind_rule epilogue_rule(struct machine_code code, struct exit_functions exits,
                                uint64_t address)
{
    struct code_reader reader = {.code = code};
    struct path path = {.address = address, .bp_at = NOWHERE, .bx_at = NOWHERE, .call_sp = NOWHERE};
    struct instruction call;

    if (is_signal_return(code, address + 1))
        return (union unwind_rule){.kind = UNWIND_SIGNAL};
    /* Where no call ends here, a signal has interrupted the instruction at `address`. */
    if (find_call_before(&reader, address + 1, &call)) {
        if (is_startup_code(&reader, exits, call))
            return (union unwind_rule){.kind = UNWIND_END};
        path.address = call.next;
        path.call_sp = 0;
    }
    return search_for_return(&reader, path);
}
