#include "object/other_diversions.h"

#include <sys/param.h>

#include "arch/annotation_entries.h"
#include "arch/threads.h"
#include "base/text.h"
#include "object/control_flow.h"
#include "object/function_extents.h"
#include "object/landmarks.h"
#include "wire/annotation.h"
#include "wire/spliced.h"

enum {
    FIRST_FOUR = 0xf,
    NEARBY_CODE_BYTES = 1024,
};

struct function_graph {
    struct span code;
    struct exits exits;
};

/* No other code is expected to jump into the first instructions of such a function. */
static bool is_only_way(void *context, uint64_t from, uint64_t to,
                        bool may_be_case __attribute__((unused)))
{
    const struct function_graph *function = context;

    VECTOR_FOR_EACH(step, &function->exits.graph.steps) {
        if (step->to == to && step->from != from)
            return false;
    }
    return span_holds(function->code, to);
}

static int argument_of(uint8_t position)
{
    return position == WIRE_NO_ARGUMENT ? STUB_NO_ARGUMENT : position;
}

static struct divertible describe(const char *name, struct span code, uint8_t action)
{
    return (struct divertible){name, code,
                               .call = {.action = action,
                                        .traits = SPLICED_RECORDS,
                                        .pointer = STUB_NO_ARGUMENT,
                                        .size = STUB_NO_ARGUMENT,
                                        .count = STUB_NO_ARGUMENT,
                                        .stand_in_arguments = {STUB_NO_ARGUMENT, STUB_NO_ARGUMENT}},
                               .may_be_wide = true};
}

/* Where its code is empty, only the first instruction can be diverted. */
static void add(struct object *object, struct diversion_plan *plan, struct divertible function,
                unsigned argument_mask)
{
    struct function_graph graph = {function.code, .exits.is_incomplete = false};
    struct prologue_request request = {.entry = function.code.start,
                                       .argument_mask = argument_mask,
                                       .needs_preserved = true,
                                       .is_only_way = is_only_way,
                                       .context = &graph};

    if (function.code.end > function.code.start)
        graph.exits = control_flow_find_exits(
            object, landmarks_outermost_signs(probe_plan_for(object)), function.code);
    function.points = prologue_read(object_code(object), &request);
    exits_free(&graph.exits);
    if (function.points.count)
        vector_push(&plan->functions, function);
    else if (!function.is_optional && !plan->obstacle)
        plan->obstacle =
            string_format("%s in %s cannot be decoded", function.name, path_basename(object->path));
}

static void add_annotations(struct object *object, struct diversion_plan *plan)
{
    const struct probe_plan *probes = probe_plan_for(object);
    uint64_t entries[ANNOTATE_FRAME + 1] = {0};

    annotation_entries_find(object_code(object), probes->annotation_probe, entries,
                            ARRAY_LENGTH(entries));
    for (unsigned call = ANNOTATE_SCOPE_ENTER; call <= ANNOTATE_FRAME; call++) {
        struct divertible function =
            describe("memtrace.h", (struct span){entries[call], entries[call]}, WIRE_ANNOTATE);

        function.call.detail = (uint16_t)call;
        function.call.stand_in = probes->annotation_semaphore;
        add(object, plan, function, FIRST_FOUR);
    }
}

/*
 * The hook's calls are diverted where they can be. Debuggers have a breakpoint on the hook itself,
 * and a jump in place of its return has only one address to land on, which may be taken.
 */
static void add_loader(struct object *object, struct diversion_plan *plan,
                       const struct other_function *hook)
{
    const struct probe_plan *probes = probe_plan_for(object);
    address_list passes = control_flow_find_passes(object, hook->code.start, true);

    VECTOR_FOR_EACH(pass, &passes) {
        struct divertible function = describe(hook->name, (struct span){*pass, *pass}, WIRE_LOADER);

        function.call.stand_in = probes->debug_address ?: probes->debug_pointer;
        function.call.detail = !probes->debug_address;
        if (function.call.stand_in)
            add(object, plan, function, 0);
    }
    vector_free(&passes);
}

static void add_other(struct object *object, struct diversion_plan *plan,
                      const struct other_function *other)
{
    struct signature signature = other->signature;
    struct divertible function = describe(other->name, other->code, signature.action);

    if (signature.action == WIRE_MILESTONE) {
        function.call.detail = signature.count;
    } else {
        function.call.pointer = argument_of(signature.pointer);
        function.call.size = argument_of(signature.size);
        /* Few programs call shmat and shmdt, so none goes without the gate for their sake. */
        function.is_optional = signature.size == WIRE_NO_ARGUMENT;
    }
    add(object, plan, function,
        allocator_argument_mask(signature) |
            (signature.action == WIRE_MILESTONE && signature.count == WIRE_LAST_CALL));
}

/* Nothing else leads into the few instructions of a request. */
static bool stays_in_request(void *context, uint64_t from __attribute__((unused)), uint64_t to,
                             bool may_be_case __attribute__((unused)))
{
    return span_holds(*(const struct span *)context, to);
}

/* A request is no call, so values that the gate's system calls would lose may be in use there. */
static bool is_among_fragile_code(const struct object *object, uint64_t address)
{
    uint8_t nearby[2 * NEARBY_CODE_BYTES];
    /* The segment also has data, and any long stretch of that has words that look like such code.
     */
    struct span text = elf_file_section_extent(object->elf, ".text");
    uint64_t start = address - MIN(address - text.start, NEARBY_CODE_BYTES);
    size_t size = MIN(text.end - start, sizeof(nearby));

    return arch_uses_fragile_values(nearby,
                                    machine_code_read(object_code(object), start, nearby, size));
}

/* Bytes that only look like a request get no points, and then none of the file's is diverted. */
static void add_client_requests(struct object *object, struct diversion_plan *plan)
{
    const span_list *places = &probe_plan_for(object)->leak_requests.client_requests;
    struct function_extents functions = function_extents_read(places->count ? object->elf : NULL);
    struct code_reader reader = {.code = object_code(object)};

    VECTOR_FOR_EACH(place, places) {
        struct divertible request =
            describe("a request to valgrind", *place, SPLICED_CLIENT_REQUEST);

        request.may_be_wide = false;
        if (span_list_holds(&functions.all, place->start) &&
            instruction_flow_starts_at(&reader, place->start) &&
            !is_among_fragile_code(object, place->start))
            request.points = prologue_read(
                object_code(object), &(struct prologue_request){.entry = place->start,
                                                                .needs_preserved = true,
                                                                .is_only_way = stays_in_request,
                                                                .context = place});
        vector_push(&plan->client_requests, request);
    }
    function_extents_free(&functions);
}

void other_diversions_add(struct object *object, struct diversion_plan *plan)
{
    const struct probe_plan *probes = probe_plan_for(object);

    if (probes->confining_call.start && probes->process_exit) {
        struct divertible function = describe("prctl", probes->confining_call, SPLICED_CONFINE);

        function.is_optional = true;
        add(object, plan, function, 1);
    }
    if (probes->is_annotated)
        add_annotations(object, plan);
    if (probe_plan_diverts_requests(object))
        add_client_requests(object, plan);
    VECTOR_FOR_EACH(other, &probes->other_functions) {
        if (object->policy->lacks_bpf && other->signature.action == WIRE_LOADER)
            add_loader(object, plan, other);
        else if (object->policy->lacks_bpf)
            add_other(object, plan, other);
    }
}
