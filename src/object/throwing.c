#include "object/throwing.h"

#include "arch/instruction_flow.h"
#include "base/text.h"
#include "object/control_flow.h"
#include "object/landmarks.h"

enum {
    MAX_FUNCTIONS = 256
};

struct search {
    struct object *object;
    struct code_reader reader;
    word_set seen;
    span_list pending;
};

/* Another file's function with a name of C is taken at its word, and so is operator delete. */
static bool may_throw(const char *import)
{
    return (text_starts_with(import, "_Z") && !text_starts_with(import, "_Zd")) ||
           text_starts_with(import, "_R") || text_starts_with(import, "__cxa_") ||
           text_starts_with(import, "_Unwind_");
}

static bool is_known_not_to_throw(struct object *object, uint64_t address)
{
    VECTOR_FOR_EACH(function, &probe_plan_for(object)->heap_functions) {
        if (function->code.start == address)
            return !function->is_custom && function->signature.action != WIRE_NEW;
    }
    return false;
}

/* Returns whether the instruction leads where the search cannot follow, or to a throw. */
static bool visit(struct search *search, const struct instruction_flow *flow)
{
    if (flow->kind != FLOW_CALL && flow->kind != FLOW_JUMP && flow->kind != FLOW_BRANCH)
        return false;

    struct slot_function linked = control_flow_linked_callee(search->object, &search->reader, flow);
    uint64_t target = linked.name ? linked.address : flow->target;

    if (linked.name && !target)
        return may_throw(linked.name);
    if (flow->kind == FLOW_CALL && target && !word_map_find(&search->seen, target) &&
        !is_known_not_to_throw(search->object, target)) {
        word_map_obtain(&search->seen, target);
        vector_push(&search->pending, (struct span){target, target});
    }
    return !target;
}

bool throwing_is_possible(struct object *object, struct span function)
{
    struct outermost_signs signs = landmarks_outermost_signs(probe_plan_for(object));
    struct search search = {object, .reader.code = object_code(object)};
    bool is_possible = false;

    vector_push(&search.pending, function);
    while (search.pending.count && !is_possible) {
        struct exits exits =
            control_flow_find_exits(object, signs, search.pending.items[--search.pending.count]);
        struct instruction_flow flow;

        is_possible = exits.graph.has_unknown_steps || word_map_count(&search.seen) > MAX_FUNCTIONS;
        VECTOR_FOR_EACH(step, &exits.graph.steps)
            is_possible = is_possible || !instruction_flow_read(&search.reader, step->to, &flow) ||
                          visit(&search, &flow);
        exits_free(&exits);
    }
    word_map_free(&search.seen);
    vector_free(&search.pending);
    return is_possible;
}
