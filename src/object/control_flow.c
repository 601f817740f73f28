#include "object/control_flow.h"

#include "arch/distant_branches.h"
#include "arch/frame_row.h"
#include "base/word_map.h"

enum {
    MAX_THUNKS = 12,
    MAX_INSTRUCTIONS = 20000,
    MAX_PASSES = 32,
};

/* Where a jump leads within this object, or 0. */
static uint64_t jump_target(const struct object *object, const struct instruction_flow *jump)
{
    uint64_t target =
        jump->slot ? elf_file_slot_function(object->elf, jump->slot).address : jump->target;

    return object_segment_at(object, target) ? target : 0;
}

uint64_t control_flow_skip_thunks(const struct object *object, uint64_t address)
{
    struct code_reader reader = {.code = object_code(object)};
    struct instruction_flow jump;
    uint64_t reached = address;

    for (int i = 0; i < MAX_THUNKS; i++) {
        if (!instruction_flow_read_thunk(&reader, reached, &jump))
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
    struct span function;
    struct outermost_signs signs;
    struct code_reader reader;
    word_set visited;
    address_list pending;
    struct exits exits;
    bool swept;
};

static void add_step(struct search *search, uint64_t from, uint64_t to)
{
    vector_push(&search->exits.graph.steps, (struct flow_step){from, to});
    vector_push(&search->pending, to);
}

/* What follows a call that never returns is padding, or the start of another function. */
static bool continues_after_call(struct search *search, const struct instruction_flow *call)
{
    if (span_holds(search->function, call->address))
        return span_holds(search->function, call->next);
    return frame_row_rule_can_follow_call(
        frame_table_rule(search->object, search->signs, call->next));
}

/* A jump table's targets are unknown but lie in the function, so this visits all of it. */
static void sweep_function(struct search *search)
{
    struct instruction_flow instruction = {.next = search->function.start};

    search->swept = true;
    while (instruction.next < search->function.end && search->pending.count < MAX_INSTRUCTIONS &&
           instruction_flow_read(&search->reader, instruction.next, &instruction))
        vector_push(&search->pending, instruction.address);
}

struct slot_function control_flow_linked_callee(const struct object *object,
                                                struct code_reader *reader,
                                                const struct instruction_flow *branch)
{
    struct instruction_flow thunk = *branch;

    if ((branch->target && !instruction_flow_read_thunk(reader, branch->target, &thunk)) ||
        !thunk.slot)
        return (struct slot_function){0};
    return elf_file_slot_function(object->elf, thunk.slot);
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

static void follow_branch(struct search *search, const struct instruction_flow *branch)
{
    struct slot_function callee =
        control_flow_linked_callee(search->object, &search->reader, branch);
    uint64_t target = callee.name ? callee.address : branch->target;

    if (callee.name && branch->kind == FLOW_JUMP && returns_first_argument(callee.name)) {
        vector_push(&search->exits.copies, branch->address);
        return;
    }
    search->exits.is_incomplete |= callee.name || !target;
    if (callee.name)
        vector_push(
            &search->exits.onward,
            (struct onward_jump){branch->kind == FLOW_JUMP ? branch->address : 0, callee.name});
    if (target)
        add_step(search, branch->address, target);
    else if (!callee.name && !branch->slot && !search->swept)
        sweep_function(search);
}

static bool reaches_next(struct search *search, const struct instruction_flow *instruction)
{
    if (instruction->kind == FLOW_CALL)
        return continues_after_call(search, instruction);
    return (instruction->kind == FLOW_STRAIGHT || instruction->kind == FLOW_BRANCH) &&
           instruction->next != search->function.end;
}

static void visit(struct search *search, const struct instruction_flow *instruction)
{
    if (instruction->kind == FLOW_JUMP || instruction->kind == FLOW_BRANCH)
        follow_branch(search, instruction);
    if (instruction->kind == FLOW_CALL && !span_holds(search->function, instruction->address))
        vector_push(&search->exits.distant_calls,
                    (struct span){instruction->address, instruction->next});
    if (instruction->kind == FLOW_RETURN)
        vector_push(&search->exits.returns, instruction->address);
    if (reaches_next(search, instruction))
        add_step(search, instruction->address, instruction->next);
}

struct exits control_flow_find_exits_before(struct object *object, struct outermost_signs signs,
                                            struct span function, const address_list *stops)
{
    struct search search = {
        .object = object, .function = function, .signs = signs, .reader.code = object_code(object)};

    VECTOR_FOR_EACH(stop, stops)
        word_map_obtain(&search.visited, *stop);
    add_step(&search, 0, function.start);
    while (search.pending.count && word_map_count(&search.visited) < MAX_INSTRUCTIONS) {
        uint64_t address = search.pending.items[--search.pending.count];
        struct instruction_flow instruction;

        if (!address || word_map_find(&search.visited, address))
            continue;
        word_map_obtain(&search.visited, address);
        if (instruction_flow_read(&search.reader, address, &instruction))
            visit(&search, &instruction);
        else
            search.exits.is_incomplete = true;
    }
    search.exits.is_incomplete |= search.pending.count > 0;
    search.exits.graph.has_unknown_steps = search.swept || search.pending.count > 0;
    word_map_free(&search.visited);
    vector_free(&search.pending);
    return search.exits;
}

struct exits control_flow_find_exits(struct object *object, struct outermost_signs signs,
                                     struct span function)
{
    return control_flow_find_exits_before(object, signs, function, &(address_list){0});
}

void exits_free(struct exits *exits)
{
    vector_free(&exits->returns);
    vector_free(&exits->copies);
    vector_free(&exits->onward);
    vector_free(&exits->distant_calls);
    vector_free(&exits->graph.steps);
}

bool control_flow_can_return_without_call(const struct object *object, struct span function)
{
    struct code_reader reader = {.code = object_code(object)};
    address_list pending = {0};
    word_set visited = {0};
    bool returns = false;

    vector_push(&pending, function.start);
    while (pending.count && !returns) {
        uint64_t address = pending.items[--pending.count];
        struct instruction_flow flow;

        if (!span_holds(function, address) || word_map_find(&visited, address) ||
            !instruction_flow_read(&reader, address, &flow))
            continue;
        word_map_obtain(&visited, address);
        returns = flow.kind == FLOW_RETURN;
        if (flow.kind == FLOW_STRAIGHT || flow.kind == FLOW_BRANCH)
            vector_push(&pending, flow.next);
        if (flow.kind == FLOW_JUMP || flow.kind == FLOW_BRANCH)
            vector_push(&pending, flow.target);
    }
    word_map_free(&visited);
    vector_free(&pending);
    return returns;
}

static void note_branch(void *context, uint64_t branch, uint64_t target __attribute__((unused)))
{
    address_list *branches = context;

    if (branches->count <= MAX_PASSES && (!branches->count || *vector_last(branches) != branch))
        vector_push(branches, branch);
}

address_list control_flow_find_passes(const struct object *object, uint64_t function,
                                      bool prefers_calls)
{
    struct code_reader reader = {.code = object_code(object)};
    struct instruction_flow first;
    address_list passes = {0};
    bool has_second = instruction_flow_read(&reader, function, &first) && first.kind != FLOW_JUMP &&
                      first.kind != FLOW_RETURN;

    if (prefers_calls || !has_second)
        distant_branches_visit(reader.code, (struct span){function, function + 1}, note_branch,
                               &passes);

    bool is_sure = passes.count && passes.count <= MAX_PASSES;
    VECTOR_FOR_EACH(pass, &passes)
        is_sure = is_sure && instruction_flow_starts_at(&reader, *pass);
    if (!is_sure) {
        passes.count = 0;
        vector_push(&passes, has_second ? first.next : function);
    }
    return passes;
}
