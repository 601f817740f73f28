#include "object/diversion_plan.h"

#include <sys/param.h>

#include "arch/distant_branches.h"
#include "arch/instruction_flow.h"
#include "base/text.h"
#include "object/control_flow.h"
#include "object/landmarks.h"
#include "object/other_diversions.h"
#include "object/shared_helpers.h"
#include "object/throwing.h"
#include "wire/allocators.h"
#include "wire/spliced.h"

/* An operator new that does nothing before it calls another of the heap's functions. */
struct wrapper {
    const struct heap_function *function;
    uint64_t call;
};

struct planning {
    struct object *object;
    const struct probe_plan *probes;
    struct diversion_plan *plan;
    bool records;                              /* the heap's calls are not sampled */
    VECTOR(struct flow_step) distant_branches; /* into the heap's functions, from anywhere */
    VECTOR(struct wrapper) wrappers;           /* that are not diverted */
};

/* One function, and the ways through it. */
struct survey {
    const struct planning *planning;
    const struct heap_function *function;
    struct exits exits;
    bool has_jump_table;
};

enum {
    /* Of a function whose length is unknown, this much counts as its own. */
    ASSUMED_BYTES = 256
};

static struct span own_code(struct span code)
{
    return (struct span){code.start, code.end > code.start ? code.end : code.start + ASSUMED_BYTES};
}

static void note_branch(void *context, uint64_t branch, uint64_t target)
{
    struct planning *planning = context;

    VECTOR_FOR_EACH(function, &planning->probes->heap_functions) {
        if (target != function->code.start && span_holds(own_code(function->code), target)) {
            vector_push(&planning->distant_branches, (struct flow_step){branch, target});
            return;
        }
    }
}

static void find_distant_branches(struct planning *planning)
{
    struct span all = {UINT64_MAX, 0};

    VECTOR_FOR_EACH(function, &planning->probes->heap_functions)
        all = (struct span){MIN(all.start, function->code.start),
                            MAX(all.end, own_code(function->code).end)};
    if (all.end)
        distant_branches_visit(object_code(planning->object), all, note_branch, planning);
}

static bool is_only_way(void *context, uint64_t from, uint64_t to, bool may_be_case)
{
    const struct survey *survey = context;
    const struct heap_function *own = survey->function;

    /* The others that lead to its body are diverted themselves, and the later diversion decides. */
    if (span_holds(own->thunk, from))
        return span_holds(own->thunk, to) || to == own->code.start;
    if ((survey->has_jump_table && may_be_case) || !span_holds(own_code(own->code), to))
        return false;
    VECTOR_FOR_EACH(step, &survey->exits.graph.steps) {
        if (step->to == to && step->from != from)
            return false;
    }
    VECTOR_FOR_EACH(step, &survey->planning->distant_branches) {
        if (step->to == to && step->from != from)
            return false;
    }
    VECTOR_FOR_EACH(function, &survey->planning->probes->heap_functions) {
        if (function->code.start == to)
            return false;
    }
    return true;
}

/* Adds its calls to `calls`. */
static struct survey survey_function(const struct planning *planning,
                                     const struct heap_function *function, span_list *calls)
{
    struct span code = function->code;
    struct object *object = planning->object;
    struct code_reader reader = {.code = object_code(object)};
    struct survey survey = {planning, function,
                            .exits = control_flow_find_exits(
                                object, landmarks_outermost_signs(planning->probes), code)};
    struct instruction_flow flow;

    VECTOR_FOR_EACH(step, &survey.exits.graph.steps) {
        if (!instruction_flow_read(&reader, step->to, &flow))
            continue;
        if (flow.kind == FLOW_CALL)
            vector_push(calls, (struct span){flow.address, flow.next});
        survey.has_jump_table |= flow.kind == FLOW_JUMP && !flow.target && !flow.slot &&
                                 (code.end == code.start || span_holds(code, flow.address));
    }
    return survey;
}

static const struct heap_function *
find_function(const struct planning *planning, const struct heap_function *beside, const char *name)
{
    VECTOR_FOR_EACH(function, &planning->probes->heap_functions) {
        if (strcmp(function->allocator, beside->allocator) == 0 &&
            strcmp(function->name, name) == 0)
            return function;
    }
    return NULL;
}

static bool choose_stand_in(const struct planning *planning, const struct heap_function *function,
                            struct stub_call *call)
{
    struct stand_in_choice choice = allocator_stand_in(function->name);

    call->stand_in_arguments[0] = choice.takes_argument ? choice.argument : STUB_THE_SIZE;
    call->stand_in_arguments[1] = STUB_THE_SIZE;
    for (size_t i = 0; i < ARRAY_LENGTH(choice.names) && choice.names[i] && !call->stand_in; i++) {
        const struct heap_function *found = find_function(planning, function, choice.names[i]);

        call->stand_in = found ? found->code.start : 0;
    }
    return call->may_return_early = call->stand_in != 0;
}

static int argument_of(uint8_t position)
{
    return position == WIRE_NO_ARGUMENT ? STUB_NO_ARGUMENT : position;
}

static bool is_resize(enum wire_action action)
{
    return action == WIRE_REALLOCATE || action == WIRE_RESIZE_IN_PLACE;
}

static struct stub_call describe_call(struct signature signature)
{
    bool is_release = signature.action == WIRE_RELEASE;

    return (struct stub_call){.action = signature.action,
                              .pointer = argument_of(signature.pointer),
                              .size = is_release ? STUB_NO_ARGUMENT : argument_of(signature.size),
                              .count = argument_of(signature.count),
                              .gives_up_pointer = is_release || is_resize(signature.action),
                              .always_enters = signature.action == WIRE_ALLOCATE_STRING,
                              .stand_in_arguments = {STUB_NO_ARGUMENT, STUB_NO_ARGUMENT}};
}

static bool jumps_back_to_start(const struct survey *survey)
{
    exit_point_list points = {0};

    exit_points_find_reentries(object_code(survey->planning->object), &survey->exits.graph,
                               survey->function->code.start, &points);

    bool does = points.count > 0;
    vector_free(&points);
    return does;
}

static uint8_t recording_traits(const struct survey *survey)
{
    const struct heap_function *function = survey->function;
    bool is_release = function->signature.action == WIRE_RELEASE;

    return SPLICED_RECORDS | (function->is_custom ? SPLICED_IS_CUSTOM : 0) |
           (is_release && function->signature.size != WIRE_NO_ARGUMENT ? SPLICED_IS_LENIENT : 0) |
           (is_release && jumps_back_to_start(survey) ? SPLICED_MAY_REENTER : 0);
}

/* The function that tells how much of a block a realloc keeps, or 0 if that is in any doubt. */
static uint64_t find_measure(const struct planning *planning, const struct heap_function *function)
{
    const struct probe_plan *probes = planning->probes;

    return probes->allocators.count == 1 && !function->is_custom &&
                   (strcmp(function->name, "realloc") == 0 ||
                    strcmp(function->name, "reallocarray") == 0)
               ? probes->usable_size
               : 0;
}

/* An operator in a program may be the C++ runtime's, which passes its blocks on to malloc. */
static enum wire_allocator identify_allocator(const struct planning *planning,
                                              const struct heap_function *function)
{
    enum wire_allocator number = WIRE_ALLOCATOR_COUNT - 1;

    if (text_starts_with(function->name, "_Z") && !planning->probes->is_allocator_library)
        return WIRE_ANY_ALLOCATOR;
    while (number && strcmp(wire_allocator_name(number), function->allocator) != 0)
        number--;
    return number;
}

static unsigned bit_of(int argument)
{
    return argument < 0 ? 0 : 1U << argument;
}

/* Whether it does nothing but change its arguments and jump to another of the heap's functions. */
static bool only_forwards(const struct planning *planning, const prologue_points *points)
{
    const struct prologue_point *point = points->items;

    while (point->ways[WAY_BRANCH] == WAY_NEEDLESS && point->ways[WAY_ON] >= 0)
        point = &points->items[point->ways[WAY_ON]];
    if (!point->jump_target)
        return false;

    uint64_t target = control_flow_skip_thunks(planning->object, point->jump_target);
    VECTOR_FOR_EACH(function, &planning->probes->heap_functions) {
        if (function->code.start == target && !function->thunk.start &&
            target != points->items[0].address)
            return true;
    }
    return false;
}

/* The address of a wrapper's call, or 0 if the function is none. */
static uint64_t find_wrapped_call(const struct planning *planning,
                                  const struct heap_function *function)
{
    struct code_reader reader = {.code = object_code(planning->object)};
    struct instruction_flow flow = {FLOW_STRAIGHT, .next = function->code.start};

    if (function->signature.action != WIRE_NEW)
        return 0;
    while (flow.kind == FLOW_STRAIGHT) {
        if (!span_holds(own_code(function->code), flow.next) ||
            !instruction_flow_read(&reader, flow.next, &flow))
            return 0;
    }
    if (flow.kind != FLOW_CALL || !flow.target)
        return 0;

    uint64_t target = control_flow_skip_thunks(planning->object, flow.target);
    VECTOR_FOR_EACH(callee, &planning->probes->heap_functions) {
        if (callee->code.start == target && callee->signature.action == WIRE_ALLOCATE)
            return flow.address;
    }
    return 0;
}

static void obstruct(struct planning *planning, const char *name, const char *cause)
{
    if (!planning->plan->obstacle)
        planning->plan->obstacle =
            string_format("%s in %s %s", name, path_basename(planning->object->path), cause);
}

/*
 * A program may have an operator new of its own beside a built-in allocator, and a stand-in would
 * then bypass what that does. If it gets each block by a call, that call is diverted in its place.
 */
static bool prepare_operator(struct planning *planning, const struct heap_function *function,
                             struct stub_call *call)
{
    if (probe_plan_is_allocators_operator(planning->probes, function->code.start)) {
        if (choose_stand_in(planning, function, call))
            return true;
        obstruct(planning, function->name, "may throw, and has no twin that does not");
    } else if (control_flow_can_return_without_call(planning->object, function->code)) {
        obstruct(planning, function->name, "may throw, and is not known to be the allocator's");
    }
    return false;
}

static void add_function(struct planning *planning, const struct heap_function *function)
{
    struct diversion_plan *plan = planning->plan;
    struct divertible added = {function->name, function->code,
                               .call = describe_call(function->signature)};
    const struct stub_call *call = &added.call;

    if (call->action == WIRE_NEW && !prepare_operator(planning, function, &added.call))
        return;

    span_list calls = {0};
    struct survey survey = survey_function(planning, function, &calls);
    struct prologue_request request = {
        .entry = function->thunk.start ?: function->code.start,
        .argument_mask = bit_of(call->pointer) | bit_of(call->size) | bit_of(call->count) |
                         bit_of(call->stand_in_arguments[0]),
        .wished_mask = planning->records && call->action == WIRE_RELEASE
                           ? bit_of(WIRE_SIZED_DELETE_ARGUMENT)
                           : 0,
        .null_mask = call->action == WIRE_RELEASE ? bit_of(call->pointer) : 0,
        .must_write = !function->is_custom && !call->gives_up_pointer,
        .needs_preserved = call->may_return_early || planning->records,
        .may_return_early = call->may_return_early,
        .is_only_way = is_only_way,
        .context = &survey};
    added.points = prologue_read(object_code(planning->object), &request);
    added.call.traits = planning->records ? recording_traits(&survey) : 0;
    added.call.detail = planning->records ? identify_allocator(planning, function) : 0;
    added.may_be_wide = planning->records;
    added.is_obsolete = !function->is_custom && strstr(function->name, "valloc") &&
                        path_is_library(planning->object->path);
    if (planning->records && call->action == WIRE_REALLOCATE)
        added.call.stand_in = find_measure(planning, function);
    exits_free(&survey.exits);

    if (function->is_custom && call->action != WIRE_RELEASE && !plan->thrower &&
        throwing_is_possible(planning->object, function->code))
        plan->thrower = function->name;
    if (!added.points.count)
        obstruct(planning, function->name, "cannot be decoded");
    /* A custom function may pass on another address than it was given. */
    else if (!(function->is_custom && call->gives_up_pointer) &&
             only_forwards(planning, &added.points))
        vector_free(&added.points);
    if (added.points.count) {
        vector_push(&plan->functions, added);
        vector_append(&plan->inner_calls, calls.items, calls.count);
        /* The samples of that helper's other callers would be left out as inner ones. */
        if (function->is_custom && !plan->obstacle && !planning->records &&
            shared_helpers_exist(planning->object, function->code))
            obstruct(planning, function->name,
                     "ends in a shared helper that --allocator does not name");
    }
    vector_free(&calls);
}

/* A wrapper's blocks are sampled in the function that it calls. */
static void consider_function(struct planning *planning, const struct heap_function *function)
{
    uint64_t call = find_wrapped_call(planning, function);

    if (call)
        vector_push(&planning->wrappers, (struct wrapper){function, call});
    else
        add_function(planning, function);
}

/* If a diverted function may jump to a wrapper, samples from the wrapper's call are left out. */
static bool add_wrapper_with_inner_call(struct planning *planning)
{
    span_list_merge(&planning->plan->inner_calls);
    VECTOR_FOR_EACH(wrapper, &planning->wrappers) {
        if (span_list_holds(&planning->plan->inner_calls, wrapper->call)) {
            size_t count = planning->plan->functions.count;

            add_function(planning, wrapper->function);
            if (planning->plan->functions.count == count)
                obstruct(planning, wrapper->function->name,
                         "may throw, and another of the heap's functions ends in it");
            vector_remove(&planning->wrappers, wrapper);
            return true;
        }
    }
    return false;
}

static int turn_of(enum wire_action action)
{
    return action == WIRE_RELEASE ? 0 : is_resize(action) ? 1 : 2;
}

const struct diversion_plan *diversion_plan_for(struct object *object)
{
    if (object->diversion_plan)
        return object->diversion_plan;
    object->diversion_plan = memory_zeroed(1, sizeof(*object->diversion_plan));

    struct planning planning = {object, probe_plan_for(object), .plan = object->diversion_plan};
    planning.records = object->policy && !object->policy->sampling;
    find_distant_branches(&planning);
    for (int turn = 0; turn <= turn_of(WIRE_ALLOCATE); turn++) {
        VECTOR_FOR_EACH(function, &planning.probes->heap_functions) {
            if (turn_of(function->signature.action) == turn)
                consider_function(&planning, function);
        }
    }
    while (add_wrapper_with_inner_call(&planning))
        continue;
    if (object->policy && object->policy->may_record)
        other_diversions_add(object, planning.plan);
    /* Its functions get probes then, and BPF knows which calls are under way. */
    if (planning.plan->obstacle)
        vector_free(&planning.plan->inner_calls);
    vector_free(&planning.wrappers);
    vector_free(&planning.distant_branches);
    return planning.plan;
}

void diversion_plan_destroy(struct diversion_plan *plan)
{
    if (!plan)
        return;
    VECTOR_FOR_EACH(function, &plan->functions)
        vector_free(&function->points);
    VECTOR_FOR_EACH(request, &plan->client_requests)
        vector_free(&request->points);
    vector_free(&plan->functions);
    vector_free(&plan->client_requests);
    vector_free(&plan->inner_calls);
    free(plan->obstacle);
    free(plan);
}
