#include "object/shared_helpers.h"

#include <sys/param.h>

#include "arch/distant_branches.h"
#include "arch/frame_row.h"
#include "object/control_flow.h"
#include "object/landmarks.h"

/*
 * The targets are where a helper may begin: unlike a part of the function that the compiler has
 * moved away, it starts with no frame. The code that the function reaches is ignored as a source.
 */
static void add_helpers(struct object *object, const struct exits *exits,
                        struct way_request *request)
{
    struct outermost_signs signs = landmarks_outermost_signs(probe_plan_for(object));
    struct code_reader reader = {.code = object_code(object)};
    span_list visited = {0};
    struct instruction_flow flow;

    VECTOR_FOR_EACH(step, &exits->graph.steps) {
        if (instruction_flow_read(&reader, step->to, &flow))
            vector_push(&visited, (struct span){flow.address, flow.next});
        if (!span_list_holds(&request->ignored, step->to) &&
            instruction_flow_read(&reader, step->from, &flow) && flow.kind != FLOW_STRAIGHT &&
            !frame_row_rule_can_follow_call(frame_table_rule(object, signs, step->to)))
            vector_push(&request->targets, (struct span){step->to, step->to + 1});
    }
    vector_append(&request->ignored, visited.items, visited.count);
    span_list_merge(&request->ignored);
    span_list_merge(&request->targets);
    vector_free(&visited);
}

bool shared_helpers_exist(struct object *object, struct span function)
{
    const struct probe_plan *plan = probe_plan_for(object);
    struct way_request request = {.has_fixed_addresses = object->has_fixed_addresses};
    address_list others = {0};

    VECTOR_FOR_EACH(other, &plan->heap_functions) {
        uint64_t start = other->code.start;

        vector_push(&request.ignored, (struct span){start, MAX(other->code.end, start + 1)});
        if (start != function.start)
            vector_push(&others, start);
    }
    span_list_merge(&request.ignored);

    struct exits exits =
        control_flow_find_exits_before(object, landmarks_outermost_signs(plan), function, &others);
    if (exits.distant_calls.count)
        add_helpers(object, &exits, &request);

    /* What is loaded includes the table of exported functions, and the relocations of pointers. */
    bool exist =
        request.targets.count && distant_branches_find_any_way(object_loaded(object), &request);
    exits_free(&exits);
    vector_free(&others);
    vector_free(&request.targets);
    vector_free(&request.ignored);
    return exist;
}
