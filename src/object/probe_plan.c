#include "object/probe_plan.h"

#include "arch/instruction_flow.h"
#include "base/text.h"
#include "object/allocator_search.h"
#include "object/control_flow.h"
#include "object/debug_file.h"
#include "object/definitions.h"
#include "object/elf_file.h"
#include "object/landmarks.h"
#include "object/mini_debug.h"
#include "object/probe_placement.h"
#include "object/usdt.h"

static struct placement placement_in(struct probe_plan *plan)
{
    return (struct placement){&plan->probes, &plan->onward, &plan->allocator_code,
                              landmarks_outermost_signs(plan)};
}

static void add_usdt_probe(struct probe_plan *plan, const struct object *object,
                           enum probe_kind kind, const struct usdt_probe *probe,
                           enum wire_action action)
{
    struct probe added = {kind, .cookie.action = action,
                          .semaphore_offset = probe->semaphore_offset,
                          .function = action == WIRE_GATE ? "the gate" : "memtrace.h"};

    added.cookie.is_spliced = plan->is_spliced_gate;
    vector_push(&plan->probes, probe_placed(object, added, probe->address));
}

/*
 * A gate is noted in exact mode too. It then stays asleep, but its frames are left out of stacks.
 */
static void add_usdt_probes(struct probe_plan *plan, const struct object *object)
{
    usdt_probes probes = usdt_find(object);

    VECTOR_FOR_EACH(probe, &probes) {
        bool is_spliced = strcmp(probe->name, "spliced") == 0;

        if ((is_spliced || strcmp(probe->name, "gate") == 0) && !plan->gate_state) {
            plan->is_spliced_gate = is_spliced;
            plan->gate_state = probe->semaphore_address;
            add_usdt_probe(plan, object, PROBE_ENTRY, probe, WIRE_GATE);
        } else if (strcmp(probe->name, "annotation") == 0 && !plan->is_annotated) {
            plan->is_annotated = true;
            plan->annotation_probe = probe->address;
            plan->annotation_semaphore = probe->semaphore_address;
            add_usdt_probe(plan, object, PROBE_ENTRY, probe, WIRE_ANNOTATE);
            add_usdt_probe(plan, object, PROBE_BEFORE_ANNOTATION, probe, WIRE_ANNOTATE);
        }
    }
    vector_free(&probes);
}

static void note_import(void *context, const char *name,
                        const GElf_Sym *symbol __attribute__((unused)))
{
    struct probe_plan *plan = context;

    plan->bypasses_gate |= allocator_name_bypasses_gate(name);
    plan->imports_extensions |= allocator_name_is_extension(name);
    plan->imports_valloc |= strstr(name, "valloc") != NULL;
    plan->imports_break |=
        strcmp(name, "sbrk") == 0 || strcmp(name, "__sbrk") == 0 || strcmp(name, "brk") == 0;
    plan->handles_exceptions |= text_starts_with(name, "__gxx_personality_v0");
}

/*
 * In a function that only sets an argument and jumps to a helper, that jump is all that can be
 * diverted when its process moves to the gate. The kernel would not see a change under its probe.
 */
static void keep_off_last_jump(const struct object *object, const struct probe_plan *plan,
                               struct probe_site *site)
{
    struct code_reader reader = {.code = object_code(object)};
    struct instruction_flow flow;

    if (!instruction_flow_read(&reader, site->points[0].address, &flow) || flow.kind != FLOW_JUMP ||
        !flow.target)
        return;

    uint64_t target = control_flow_skip_thunks(object, flow.target);
    VECTOR_FOR_EACH(function, &plan->heap_functions) {
        if (function->code.start == target)
            return;
    }
    site->points[0] = (struct probe_point){site->function.start, .is_late = false};
    site->point_count = 1;
}

static void add_function_probes(struct probe_plan *plan, struct object *object,
                                const struct probe_policy *policy)
{
    struct definitions definitions = {0};
    struct allocator_search search = {.object = object,
                                      .policy = policy,
                                      .is_library = path_is_library(object->path),
                                      .definitions = &definitions,
                                      .plan = plan};

    /* A stripped program may have an allocator built in. A library exports its own. */
    bool is_stripped_program = !search.is_library && !elf_file_section(object->elf, ".symtab");
    AUTO_CLOSE int debug_descriptor =
        is_stripped_program ? debug_file_open(object, object->elf, policy->folders) : -1;
    search.debug_file = elf_file_open(debug_descriptor);
    if (is_stripped_program && !search.debug_file)
        search.debug_file = mini_debug_open(NULL, object->elf, object->descriptor);
    landmarks_want(&definitions);
    python_build_want(&definitions);
    leak_requests_want(&definitions);
    allocator_search_want(&definitions, policy);
    definitions_read(&definitions, object->elf);
    definitions_read(&definitions, search.debug_file);
    /* The gate must never run on a goroutine's small stack, so Go's own functions are left out. */
    definitions_drop(&definitions, frame_table_go(object)->code);

    allocator_search_run(&search);
    landmarks_note(plan, object, &definitions);
    python_build_read(&plan->python, object, &definitions);
    if (policy->scans)
        leak_requests_read(&plan->leak_requests, object, &definitions);
    probe_sites_choose(object_code(object), search.sites.items, search.sites.count);
    for (size_t i = 0; i < search.sites.count; i++) {
        if (policy->may_record && search.entries.items[i].serves_heap)
            keep_off_last_jump(object, plan, &search.sites.items[i]);
        probe_placement_add(object, &search.sites.items[i], search.entries.items[i],
                            placement_in(plan));
    }

    elf_end(search.debug_file);
    definitions_free(&definitions);
    vector_free(&search.sites);
    vector_free(&search.entries);
}

const struct probe_plan *probe_plan_for(struct object *object)
{
    static const struct probe_policy plainest_policy;

    if (object->probe_plan)
        return object->probe_plan;

    struct probe_plan *plan = object->probe_plan = memory_zeroed(1, sizeof(*plan));
    const struct probe_policy *policy = object->policy ?: &plainest_policy;

    if (object->kind != OBJECT_NATIVE && object->kind != OBJECT_GO)
        return plan;
    add_usdt_probes(plan, object);
    if (plan->gate_state)
        return plan;
    if (policy->sampling || policy->may_record)
        elf_file_visit_imports(object->elf, note_import, plan);
    add_function_probes(plan, object, policy);
    return plan;
}

void probe_plan_add_onward(struct object *object, const char *symbol)
{
    struct definitions definitions = {0};

    if (string_list_has(&probe_plan_for(object)->sought, symbol) || object->kind != OBJECT_NATIVE)
        return;
    string_list_add_once(&object->probe_plan->sought, symbol);
    definitions_want(&definitions, NULL, symbol);
    definitions_read(&definitions, object->elf);

    struct probe_plan *plan = object->probe_plan;
    struct span function = definitions_find(&definitions, NULL, symbol);

    if (function.start && object_segment_at(object, function.start))
        probe_placement_add_onward(object, function, *vector_last(&plan->sought),
                                   placement_in(plan));
    definitions_free(&definitions);
}

/* A static program has the loader's symbols too. */
bool probe_plan_is_loader(const struct probe_plan *plan)
{
    return plan->debug_address && !plan->process_exit;
}

bool probe_plan_diverts_requests(struct object *object)
{
    size_t count = probe_plan_for(object)->leak_requests.client_requests.count;

    return count && count <= MAX_CLIENT_REQUESTS && object->policy->is_tracer &&
           object->policy->may_record;
}

bool probe_plan_has_allocator(const struct probe_plan *plan, const char *name)
{
    VECTOR_FOR_EACH(known, &plan->allocators) {
        if (strcmp(*known, name) == 0)
            return true;
    }
    return false;
}

static bool any_holds(const span_list *ranges, uint64_t address)
{
    VECTOR_FOR_EACH(range, ranges) {
        if (span_holds(*range, address))
            return true;
    }
    return false;
}

bool probe_plan_is_allocators_operator(const struct probe_plan *plan, uint64_t address)
{
    return plan->is_allocator_library || plan->has_jemallocs_operators ||
           any_holds(&plan->helper_code, address);
}

enum frame_role probe_plan_frame_role(struct object *object, uint64_t address)
{
    const struct probe_plan *plan = probe_plan_for(object);

    if (plan->gate_state)
        return FRAME_IN_GATE;
    if (any_holds(&plan->allocator_code, address))
        return FRAME_IN_ALLOCATOR;
    if (plan->is_allocator_library || any_holds(&plan->helper_code, address))
        return FRAME_IN_ALLOCATORS_HELPER;
    /* The rest of a shared libc calls free through the PLT, so that it can be replaced. */
    if (span_holds(plan->thread_cleanup, address) ||
        (plan->shared_free &&
         instruction_flow_is_direct_call(object_code(object), address + 1, plan->shared_free)))
        return FRAME_FREES_CACHE;
    return FRAME_ORDINARY;
}

void probe_plan_destroy(struct probe_plan *plan)
{
    if (!plan)
        return;
    vector_free(&plan->probes);
    vector_free(&plan->heap_functions);
    vector_free(&plan->other_functions);
    vector_free(&plan->allocators);
    vector_free(&plan->custom_symbols);
    string_list_free(&plan->onward);
    string_list_free(&plan->sought);
    vector_free(&plan->allocator_code);
    vector_free(&plan->helper_code);
    leak_requests_free(&plan->leak_requests);
    vector_free(&plan->new_code);
    vector_free(&plan->delete_code);
    free(plan);
}
