#include "object/control_flow.h"

#include <sys/param.h>

#include "base/word_map.h"
#include "object/call_frames.h"
#include "object/decoder_x86.h"
#include "object/distant_branches.h"
#include "object/elf_file.h"

enum {
    MAX_THUNKS = 4,
    MAX_INSTRUCTIONS = 20000,
    MAX_PASSES = 32,
    SHORTEST_LEAD = 128,
    LEADS = 8,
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
    word_set visited;
    address_list pending;
    struct exits exits;
    bool swept;
};

static void add_step(struct search *search, uint64_t from, uint64_t to)
{
    vector_push(&search->exits.steps, (struct flow_step){from, to});
    vector_push(&search->pending, to);
}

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

/* Its name is NULL unless the branch goes through one of the loader's slots. */
static struct slot_function linked_callee(struct search *search, const struct instruction *branch)
{
    struct instruction thunk = *branch;

    if ((instruction_target(branch) &&
         !read_thunk(&search->decoder, instruction_target(branch), &thunk)) ||
        !instruction_slot(&thunk))
        return (struct slot_function){0};
    return elf_file_slot_function(search->object->elf, instruction_slot(&thunk));
}

/* Inside glibc these have no name, since the loader chooses a version of each for the CPU. */
static bool returns_first_argument(const char *callee)
{
    static const char *const names[] = {"",        "memset",       "memcpy",       "memmove",
                                        "strcpy",  "strncpy",      "__memset_chk", "__memcpy_chk",
                                        "wmemset", "__memmove_chk"};

    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (strcmp(callee, names[i]) == 0)
            return true;
    }
    return false;
}

static void follow_branch(struct search *search, const struct instruction *branch)
{
    struct slot_function callee = linked_callee(search, branch);
    uint64_t target = callee.name ? callee.address : instruction_target(branch);

    if (callee.name && is_jump(branch) && returns_first_argument(callee.name)) {
        vector_push(&search->exits.copies, branch->address);
        return;
    }
    search->exits.is_incomplete |= callee.name || !target;
    if (callee.name)
        vector_push(&search->exits.onward,
                    (struct onward_jump){is_jump(branch) ? branch->address : 0, callee.name});
    if (target)
        add_step(search, branch->address, target);
    else if (!callee.name && !instruction_slot(branch) && !search->swept)
        sweep_function(search);
}

static void visit(struct search *search, const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->decoded.meta.category;

    if (is_jump(instruction) || category == ZYDIS_CATEGORY_COND_BR)
        follow_branch(search, instruction);
    if (category == ZYDIS_CATEGORY_CALL &&
        !address_range_holds(search->function, instruction->address))
        vector_push(&search->exits.distant_calls,
                    (struct address_range){instruction->address, instruction->next});
    if (category == ZYDIS_CATEGORY_RET)
        vector_push(&search->exits.returns, instruction->address);
    else if (category == ZYDIS_CATEGORY_CALL
                 ? continues_after_call(search, instruction)
                 : !is_jump(instruction) && !instruction_traps(instruction) &&
                       instruction->next != search->function.end)
        add_step(search, instruction->address, instruction->next);
}

struct exits control_flow_find_exits(struct object *object, struct address_range function)
{
    struct search search = {.object = object, .function = function, .decoder.object = object};

    add_step(&search, 0, function.start);
    while (search.pending.count && word_map_count(&search.visited) < MAX_INSTRUCTIONS) {
        uint64_t address = search.pending.items[--search.pending.count];
        struct instruction instruction;

        if (!address || word_map_find(&search.visited, address))
            continue;
        word_map_obtain(&search.visited, address);
        if (decoder_read(&search.decoder, address, &instruction))
            visit(&search, &instruction);
        else
            search.exits.is_incomplete = true;
    }
    search.exits.is_incomplete |= search.pending.count > 0;
    search.exits.has_unknown_steps = search.swept || search.pending.count > 0;
    word_map_free(&search.visited);
    vector_free(&search.pending);
    return search.exits;
}

void exits_free(struct exits *exits)
{
    vector_free(&exits->returns);
    vector_free(&exits->copies);
    vector_free(&exits->onward);
    vector_free(&exits->distant_calls);
    vector_free(&exits->steps);
}

/*
 * Decoding from a wrong byte falls into step with the real instructions within a few of them. So an
 * address starts one if decoding arrives there from each of several bytes some way before it.
 */
static bool starts_instruction(struct decoder *decoder, uint64_t address)
{
    const struct segment *segment = object_segment_at(decoder->object, address);

    for (uint64_t lead = SHORTEST_LEAD; lead < SHORTEST_LEAD + LEADS; lead++) {
        struct instruction instruction;
        uint64_t at = address - MIN(lead, address - segment->address);

        while (at < address)
            at = decoder_read(decoder, at, &instruction) ? instruction.next : at + 1;
        if (at != address)
            return false;
    }
    return true;
}

static void note_branch(void *context, uint64_t branch, uint64_t target __attribute__((unused)))
{
    address_list *branches = context;

    if (branches->count <= MAX_PASSES && (!branches->count || *vector_last(branches) != branch))
        vector_push(branches, branch);
}

/* Code that may run with a shadow stack starts with endbr64, so none of its calls is probed. */
address_list control_flow_find_passes(const struct object *object, uint64_t function)
{
    struct decoder decoder = {.object = object};
    struct instruction first;
    address_list passes = {0};

    if (decoder_read(&decoder, function, &first) && !is_jump(&first) &&
        first.decoded.meta.category != ZYDIS_CATEGORY_RET) {
        vector_push(&passes, first.next);
        return passes;
    }
    distant_branches_visit(object, (struct address_range){function, function + 1}, note_branch,
                           &passes);

    bool is_sure = passes.count && passes.count <= MAX_PASSES;
    VECTOR_FOR_EACH(pass, &passes)
        is_sure = is_sure && starts_instruction(&decoder, *pass);
    if (!is_sure) {
        passes.count = 0;
        vector_push(&passes, function);
    }
    return passes;
}
