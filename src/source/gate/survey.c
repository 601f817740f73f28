#include "source/gate/survey.h"

#include "wire/sampling.h"

static const struct probe_plan *plan_of(const struct module *module)
{
    static const struct probe_plan empty;

    return module && module->object ? probe_plan_for(module->object) : &empty;
}

static bool is_preloaded_gate(const struct probe_plan *plan)
{
    return plan->gate_state && !plan->is_spliced_gate;
}

bool gate_survey_is_allocator(const struct module *module)
{
    const struct probe_plan *plan = plan_of(module);

    return plan->heap_functions.count &&
           span_holds((struct span){module->start, module->end},
                      module->bias + plan->heap_functions.items[0].code.start);
}

bool gate_survey_is_diverted(const struct module *module)
{
    const struct probe_plan *plan = plan_of(module);
    const struct probe_policy *policy = module->object ? module->object->policy : NULL;
    uint64_t address = plan->annotation_probe;

    if (plan->heap_functions.count || !policy || !policy->may_record)
        return gate_survey_is_allocator(module);
    if (probe_plan_diverts_requests(module->object))
        address = plan->leak_requests.client_requests.items[0].start;
    if (policy->lacks_bpf && plan->other_functions.count)
        address = plan->other_functions.items[0].code.start;
    return address && span_holds((struct span){module->start, module->end}, module->bias + address);
}

static uint64_t hash_of(const struct module *module)
{
    return sampling_mix(module->bias ^ (uintptr_t)module->object) | 1;
}

static const struct module *module_with_bias(const struct code_map *code, uint64_t bias)
{
    VECTOR_FOR_EACH(module, &code->modules) {
        if (module->bias == bias && module->object)
            return module;
    }
    return NULL;
}

static bool is_gate_first(const struct code_map *code, const library_list *order)
{
    VECTOR_FOR_EACH(library, order) {
        const struct probe_plan *plan = plan_of(module_with_bias(code, library->bias));

        if (plan->stands_behind_gate || is_preloaded_gate(plan))
            return !plan->stands_behind_gate;
    }
    return false;
}

/* dlmopen loads a second copy of libc, which has no gate before it. */
static bool is_second_copy(const struct code_map *code, const struct module *module)
{
    for (const struct module *other = code->modules.items; other < module; other++) {
        if (other->object == module->object && other->bias != module->bias)
            return true;
    }
    return false;
}

static void add_allocator(struct gate_survey *survey, const struct code_map *code,
                          const struct module *module)
{
    const struct probe_plan *plan = plan_of(module);

    survey->allocators += hash_of(module);
    if (!plan->stands_behind_gate || plan->custom_symbols.count || is_second_copy(code, module))
        survey->has_other_callers = true;
    if (plan->stands_behind_gate && !is_second_copy(code, module))
        survey->allocator_libraries++;
    if (probe_plan_has_allocator(plan, "musl"))
        survey->bypass = "it uses musl";
}

/*
 * The known allocators use mmap when the break cannot move, but a named one may not. Where libc is
 * built in, no import shows who calls sbrk.
 */
static bool needs_break(const struct probe_plan *plan)
{
    if (plan->custom_symbols.count)
        return plan->imports_break || plan->process_exit;
    return plan->imports_break && !plan->heap_functions.count;
}

struct gate_survey gate_survey_take(const struct code_map *code, const library_list *order)
{
    struct gate_survey survey = {.is_carried_first = order && is_gate_first(code, order)};

    VECTOR_FOR_EACH(module, &code->modules) {
        const struct probe_plan *plan = plan_of(module);

        if (is_preloaded_gate(plan) && !survey.carried)
            survey.carried = module;
        if (gate_survey_is_allocator(module))
            add_allocator(&survey, code, module);
        if (gate_survey_is_diverted(module))
            survey.diverted += hash_of(module);
        if (plan->bypasses_gate)
            survey.bypass = "it calls tcmalloc or mimalloc by their own names";
        survey.has_other_callers |= plan->imports_extensions;
        survey.has_libc |= plan->process_exit != 0;
        survey.has_loader |= probe_plan_is_loader(plan);
        survey.needs_break |= needs_break(plan);
        survey.imports_valloc |= plan->imports_valloc;
        survey.handles_exceptions |= plan->handles_exceptions;
    }

    /* These two change what can be diverted, and what must. */
    uint64_t demands = (uint64_t)survey.handles_exceptions << 63 | (uint64_t)survey.imports_valloc
                                                                       << 62;
    survey.allocators ^= survey.allocators ? demands : 0;
    survey.diverted ^= survey.diverted ? demands : 0;
    return survey;
}
