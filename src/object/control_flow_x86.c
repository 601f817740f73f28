#include "object/control_flow.h"

#include "base/text.h"
#include "base/word_map.h"
#include "object/call_frames.h"
#include "object/decoder_x86.h"
#include "object/elf_file.h"

enum {
    MAX_THUNKS = 4,
    MAX_INSTRUCTIONS = 20000,
};

/* Where a jump leads within this object, or 0. */
static uint64_t jump_target(const struct object *object, const struct instruction *jump)
{
    uint64_t slot = instruction_slot(jump);
    uint64_t target =
        slot ? elf_file_slot_function(object->elf, slot).address : instruction_target(jump);

    return object_segment_at(object, target) ? target : 0;
}

static bool is_jump(const struct instruction *instruction)
{
    return instruction->decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
}

static bool read_thunk(struct decoder *decoder, uint64_t address, struct instruction *jump)
{
    return decoder_read(decoder, address, jump) &&
           (jump->decoded.mnemonic != ZYDIS_MNEMONIC_ENDBR64 ||
            decoder_read(decoder, jump->next, jump)) &&
           is_jump(jump);
}

uint64_t control_flow_skip_thunks(const struct object *object, uint64_t address)
{
    struct decoder decoder = {.object = object};
    struct instruction jump;
    uint64_t reached = address;

    for (int i = 0; i < MAX_THUNKS; i++) {
        if (!read_thunk(&decoder, reached, &jump))
            return reached;
        reached = jump_target(object, &jump);
        if (!reached)
            break;
    }
    /* It leads out of the object, and a PLT entry serves other callers too. */
    return address;
}

struct search {
    struct object *object;
    struct address_range function;
    struct decoder decoder;
    struct word_map visited;
    address_list pending;
    struct exits *exits;
    bool swept;
};

/* What follows a call that never returns is padding, or the start of another function. */
static bool continues_after_call(struct search *search, const struct instruction *call)
{
    union unwind_rule rule = call_frames_rule(search->object, call->next);

    if (address_range_holds(search->function, call->address))
        return address_range_holds(search->function, call->next);
    return rule.kind > UNWIND_END && !(rule.kind == UNWIND_SP && rule.offset_words == 1);
}

/* A jump table's targets are unknown, but they lie in the function, whose every instruction is. */
static void sweep_function(struct search *search)
{
    struct instruction instruction = {.next = search->function.start};

    search->swept = true;
    while (instruction.next < search->function.end && search->pending.count < MAX_INSTRUCTIONS &&
           decoder_read(&search->decoder, instruction.next, &instruction))
        vector_push(&search->pending, instruction.address);
}

static void add_exit(address_list *exits, uint64_t address)
{
    VECTOR_FOR_EACH(known, exits) {
        if (*known == address)
            return;
    }
    vector_push(exits, address);
}

static bool jumps_to_foreign_c(struct search *search, const struct instruction *jump)
{
    struct instruction thunk = *jump;

    if (instruction_target(jump) && !read_thunk(&search->decoder, instruction_target(jump), &thunk))
        return false;

    uint64_t slot = instruction_slot(&thunk);
    struct slot_function callee =
        slot ? elf_file_slot_function(search->object->elf, slot) : (struct slot_function){0};
    return callee.name && !callee.address && !text_starts_with(callee.name, "_Z");
}

static void visit(struct search *search, const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->decoded.meta.category;
    bool branches = is_jump(instruction) || category == ZYDIS_CATEGORY_COND_BR;
    uint64_t target = branches ? jump_target(search->object, instruction) : 0;

    if (branches && jumps_to_foreign_c(search, instruction))
        add_exit(&search->exits->tail_calls, instruction->address);
    else if (target)
        vector_push(&search->pending, target);
    else if (branches && !instruction_slot(instruction) && !search->swept)
        sweep_function(search);

    if (category == ZYDIS_CATEGORY_RET)
        add_exit(&search->exits->returns, instruction->address);
    else if (category == ZYDIS_CATEGORY_CALL
                 ? continues_after_call(search, instruction)
                 : !is_jump(instruction) && !instruction_traps(instruction) &&
                       instruction->next != search->function.end)
        vector_push(&search->pending, instruction->next);
}

void control_flow_find_exits(struct object *object, struct address_range function,
                             struct exits *exits)
{
    struct search search = {
        .object = object, .function = function, .decoder.object = object, .exits = exits};

    vector_push(&search.pending, function.start);
    while (search.pending.count && search.visited.count < MAX_INSTRUCTIONS) {
        uint64_t address = search.pending.items[--search.pending.count];
        struct instruction instruction;

        if (word_map_find(&search.visited, sizeof(address), address))
            continue;
        word_map_obtain(&search.visited, sizeof(address), address);
        if (decoder_read(&search.decoder, address, &instruction))
            visit(&search, &instruction);
    }
    word_map_free(&search.visited);
    vector_free(&search.pending);
}
