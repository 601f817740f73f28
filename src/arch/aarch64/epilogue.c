#include "arch/epilogue.h"

#include "arch/aarch64/decoder.h"
#include "arch/aarch64/rule_writing.h"
#include "base/word_map.h"

enum {
    MAX_INSTRUCTIONS = 4000,
    MAX_STARTUP_INSTRUCTIONS = 10,
    NOWHERE = INT32_MIN,
};

#define CODE_SIGNAL_RETURN 0xd2801168U /* mov x8, SYS_rt_sigreturn */
#define CODE_ADD_REGISTER_TO_SP 0x8b2063ffU
#define CODE_ADD_VECTORS_TO_SP 0x0420501fU /* addvl and addpl */

/*
 * One path from the address towards a `ret`. Its offsets count from the frame's sp, or from its x29
 * once an instruction has restored sp from that.
 */
struct path {
    uint64_t address;
    bool from_fp;
    uint32_t changed; /* a bit for each register that has been set to something else */
    int64_t sp;
    int64_t untouched; /* the stack from here up still holds what it holds now */
    int64_t fp_at;
    int64_t return_at;
    int64_t constant;         /* the latest small one that was put into a register */
    uint32_t constant_holder; /* the bit of that register, while it has it */
};

/* musl's outermost frames call main, or a thread's function, and then exit. They never return. */
static bool is_startup_code(struct code_reader *reader, struct exit_functions exits,
                            struct instruction call)
{
    bool called_program = false;

    for (int i = 0; i < MAX_STARTUP_INSTRUCTIONS; i++) {
        if (call.kind == KIND_CALL && call.target &&
            (call.target == exits.process || call.target == exits.thread))
            return called_program;
        called_program |= call.kind == KIND_CALL && !call.target;
        if ((call.kind >= KIND_JUMP && call.kind != KIND_CALL) ||
            !decoder_read_flow(reader, call.next, &call))
            return false;
    }
    return false;
}

static void note_loads(struct path *path, const struct instruction *load)
{
    for (int i = 0; i < 2; i++) {
        int64_t place = path->sp + load->offset + 8 * (int64_t)i;
        int number = load->registers[i];

        if ((number != FP && number != LR) || place < path->untouched)
            continue;
        *(number == FP ? &path->fp_at : &path->return_at) = place;
        path->changed &= ~bit_of_register(number);
    }
}

/* Its slot does not have the return address yet, but may have that of an earlier call. */
static bool saves_return_address(const struct path *path, const struct instruction *store)
{
    return store->kind == KIND_STORES && store->base == SP &&
           !(path->changed & bit_of_register(LR)) &&
           (store->registers[0] == LR || store->registers[1] == LR);
}

/* Returns false if what the instruction does to the stack cannot be followed. */
static bool apply(struct path *path, const struct instruction *instruction)
{
    const uint32_t bits = instruction->bits;
    const uint32_t changed_before = path->changed;
    int64_t growth;

    if (saves_return_address(path, instruction) || (bits & 0xffa0f81f) == CODE_ADD_VECTORS_TO_SP)
        return false;
    path->changed |= instruction->kind == KIND_CALL ? bit_of_register(LR) : instruction->writes;
    if (instruction->kind == KIND_LOADS && instruction->base == SP)
        note_loads(path, instruction);
    path->constant_holder &= instruction->kind == KIND_CALL ? 0 : ~instruction->writes;
    if ((bits & 0xffe00000) == 0xd2800000) { /* mov, with a constant */
        path->constant = bits >> 5 & UINT16_MAX;
        path->constant_holder = 1U << (bits & REGISTER_MASK);
    }
    if (instruction_stack_growth(instruction, &growth))
        path->sp -= growth;
    else if ((bits & 0xffe0ffff) == CODE_ADD_REGISTER_TO_SP &&
             (path->constant_holder >> (bits >> 16 & REGISTER_MASK) & 1))
        path->sp += path->constant;
    else if (instruction->kind == KIND_ADDS && instruction->base == FP && path->fp_at == NOWHERE &&
             !(changed_before & bit_of_register(FP)))
        *path = (struct path){path->address,       true,    path->changed, instruction->offset,
                              instruction->offset, NOWHERE, NOWHERE,       .constant = 0};
    else
        return false;
    if (path->sp > path->untouched)
        path->untouched = path->sp;
    return true;
}

/*
 * A path that runs on past a call that never returns ends in another function's `ret`. It has then
 * not found the return address in the frame as it is now, which gives it away.
 */
static union unwind_rule rule_at_return(const struct path *path)
{
    if (path->sp < path->untouched || (path->changed & bit_of_register(LR)) ||
        path->return_at >= path->sp)
        return (union unwind_rule){.kind = UNWIND_CUT};
    return rule_of_layout(path->from_fp, (uint64_t)path->sp,
                          path->return_at == NOWHERE ? 0 : (uint64_t)(path->sp - path->return_at),
                          path->fp_at == NOWHERE ? 0 : (uint64_t)(path->sp - path->fp_at));
}

/* A PLT entry jumps on with the stack and the return address as they were. */
static bool leaves_function(const struct instruction *instruction)
{
    return instruction->kind == KIND_RETURN ||
           (instruction->kind == KIND_JUMP && instruction->base == OTHER_SCRATCH);
}

/* Breadth first, so the nearest return decides. */
static union unwind_rule search_for_return(struct code_reader *reader, struct path first)
{
    union unwind_rule rule = {.kind = UNWIND_CUT};
    VECTOR(struct path) queue = {0};
    word_set visited = {0};

    vector_push(&queue, first);
    for (size_t i = 0; i < queue.count && i < MAX_INSTRUCTIONS && rule.kind == UNWIND_CUT; i++) {
        struct path path = queue.items[i];
        struct instruction step;

        if (word_map_find(&visited, path.address + 1) ||
            !decoder_read(reader, path.address, &step) || step.kind == KIND_TRAP ||
            !apply(&path, &step))
            continue;
        word_map_obtain(&visited, path.address + 1);
        if (leaves_function(&step))
            rule = rule_at_return(&path);
        path.address = step.target;
        if (step.target && (step.kind == KIND_JUMP || step.kind == KIND_BRANCH))
            vector_push(&queue, path);
        path.address = step.next;
        if (step.kind != KIND_JUMP && step.kind != KIND_RETURN)
            vector_push(&queue, path);
    }
    vector_free(&queue);
    word_map_free(&visited);
    return rule;
}

/* A return address is given as the byte before it. Any other is where a signal has come. */
union unwind_rule epilogue_rule(struct machine_code code, struct exit_functions exits,
                                uint64_t address)
{
    struct code_reader reader = {.code = code};
    struct path path = {.address = address, .fp_at = NOWHERE, .return_at = NOWHERE};
    uint32_t next[2] = {0, 0};
    struct instruction before;

    if (address % INSTRUCTION_BYTES == 0)
        return search_for_return(&reader, path);
    machine_code_read(code, ++path.address, next, sizeof(next));
    if (next[0] == CODE_SIGNAL_RETURN && next[1] == CODE_SYSTEM_CALL)
        return (union unwind_rule){.kind = UNWIND_SIGNAL};
    if (decoder_read_flow(&reader, path.address - INSTRUCTION_BYTES, &before) &&
        before.kind == KIND_CALL) {
        if (is_startup_code(&reader, exits, before))
            return (union unwind_rule){.kind = UNWIND_END};
        path.changed = bit_of_register(LR);
    }
    return search_for_return(&reader, path);
}
