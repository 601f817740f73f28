#include "object/probe_plan.h"

#include "base/text.h"
#include "object/control_flow.h"
#include "object/debug_file.h"
#include "object/definitions.h"
#include "object/elf_file.h"
#include "object/landmarks.h"
#include "object/mini_debug.h"
#include "object/probe_placement.h"
#include "object/usdt.h"

struct planning {
    struct object *object;
    struct probe_policy policy;
    struct probe_plan *plan;
    Elf *debug_file;
    struct definitions definitions;
    VECTOR(struct probe_site) sites;
    probe_list entries;                /* one for each site, and yet without a place */
    const struct allocator *allocator; /* whose internals are being collected */
    bool is_library;
};

static void want_symbols(struct planning *planning)
{
    struct definitions *definitions = &planning->definitions;

    landmarks_want(definitions);
    for (size_t i = 0; i < allocator_table_length; i++) {
        const struct allocator *allocator = &allocator_table[i];

        for (size_t m = 0; m < ALLOCATOR_MARKERS; m++)
            definitions_want(definitions, allocator->prefix, allocator->markers[m]);
        for (size_t l = 0; l < ALLOCATOR_LISTS; l++) {
            for (const struct allocator_function *f = allocator->lists[l]; f && f->symbol; f++)
                definitions_want(definitions, allocator->prefix, f->symbol);
        }
    }
    if (planning->policy.custom) {
        VECTOR_FOR_EACH(each, &planning->policy.custom->functions)
            definitions_want(definitions, NULL, each->function.symbol);
    }
}

static bool is_exec(struct signature signature)
{
    return signature.action == WIRE_MILESTONE &&
           (signature.count == WIRE_EXEC || signature.count == WIRE_EXEC_LIST);
}

static unsigned argument_mask(struct signature signature)
{
    enum {
        FIRST_FOUR = 0xf, /* the mapping calls need their flags and the old size too */
        ALL_SIX = 0x3f,
    };

    if (signature.action == WIRE_MILESTONE)
        return is_exec(signature) ? ALL_SIX : signature.count >= WIRE_MAKE_FIBER;
    if (signature.action == WIRE_MAP || signature.action == WIRE_REMAP)
        return FIRST_FOUR;
    return (1U << signature.pointer | 1U << signature.size | 1U << signature.count) &
           ~(1U << WIRE_NO_ARGUMENT);
}

/* Each probe takes time to place, so a run gets none that it has no use for. */
static bool is_wanted(const struct probe_policy *policy, struct signature signature)
{
    if (signature.action == WIRE_PTRACE)
        return policy->is_tracer;
    if (signature.action == WIRE_MILESTONE && signature.count == WIRE_LAST_CALL)
        return policy->seizes_at_exit;
    if (is_exec(signature) || (signature.action == WIRE_MILESTONE && signature.count == WIRE_FORK))
        return policy->scans && policy->is_tracer;
    return policy->scans ||
           (signature.action != WIRE_MILESTONE && signature.action != WIRE_MOVE_BREAK);
}

/* Returns whether the object defines the function. */
static bool add_function(struct planning *planning, const char *prefix,
                         const struct allocator_function *function, bool custom, bool behind_gate)
{
    struct address_range code = definitions_find(&planning->definitions, prefix, function->symbol);
    struct signature signature = function->signature;
    enum wire_action action = signature.action;

    if (!code.start || !object_segment_at(planning->object, code.start) ||
        !is_wanted(&planning->policy, signature))
        return false;
    if (action < WIRE_MAP || action == ONLY_PASSES_ON)
        vector_push(&planning->plan->allocator_code, code);
    if (action == ONLY_PASSES_ON)
        return true;

    uint64_t body = control_flow_skip_thunks(planning->object, code.start);
    VECTOR_FOR_EACH(known, &planning->sites) {
        if (known->function.start == body)
            return true;
    }

    /* Nothing says that custom code throws no exception. */
    union wire_cookie cookie = {.action = action,
                                .pointer_argument = signature.pointer,
                                .size_argument = signature.size,
                                .count_argument = signature.count,
                                .may_vanish = action == WIRE_NEW || custom,
                                .custom = custom,
                                .behind_gate = behind_gate && action < WIRE_MAP};

    if (action == WIRE_RELEASE)
        cookie.is_lenient = signature.size != WIRE_NO_ARGUMENT;
    vector_push(&planning->entries,
                (struct probe){PROBE_ENTRY, .cookie = cookie, .function = function->symbol});
    vector_push(
        &planning->sites,
        (struct probe_site){
            .function = body == code.start ? code : definitions_at(&planning->definitions, body),
            .argument_mask = argument_mask(signature),
            .needs_all_preserved = action == WIRE_MILESTONE && signature.count < WIRE_MAKE_FIBER,
            .may_be_late = action == WIRE_UNMAP,
            .skips_null = action == WIRE_RELEASE && signature.pointer == 0,
        });
    return true;
}

static void note_internal(void *context, const char *name, const GElf_Sym *symbol)
{
    struct planning *planning = context;
    const char *const *prefixes = planning->allocator->internals;
    /* A C++ file's constructor is named after the file, or after its first variable. */
    bool is_internal =
        text_starts_with(name, "_GLOBAL__sub_I_") && strstr(name, planning->allocator->name);

    for (size_t i = 0; i < ALLOCATOR_INTERNALS && prefixes[i]; i++)
        is_internal |= text_starts_with(name, prefixes[i]);
    if (is_internal && GELF_ST_TYPE(symbol->st_info) == STT_FUNC)
        vector_push(&planning->plan->helper_code,
                    (struct address_range){symbol->st_value, symbol->st_value + symbol->st_size});
}

/* An allocator also maps memory from its constructor and its own threads. */
static void add_internals(struct planning *planning, const struct allocator *allocator)
{
    if (allocator->library &&
        text_starts_with(path_basename(planning->object->path), allocator->library)) {
        planning->plan->is_allocator_library = true;
    } else if (allocator->internals[0]) {
        planning->allocator = allocator;
        elf_file_visit_symbols(planning->object->elf, note_internal, planning);
        elf_file_visit_symbols(planning->debug_file, note_internal, planning);
    }
}

static bool defines_action(const struct planning *planning, const struct allocator *allocator,
                           enum wire_action first, enum wire_action last)
{
    for (size_t l = 0; l < ALLOCATOR_LISTS; l++) {
        for (const struct allocator_function *f = allocator->lists[l]; f && f->symbol; f++) {
            if (f->signature.action >= first && f->signature.action <= last &&
                definitions_find(&planning->definitions, allocator->prefix, f->symbol).start)
                return true;
        }
    }
    return false;
}

/*
 * The compiler can inline half of an allocator away. Probing the rest would make every block an
 * unknown one, or a leak.
 */
static bool is_partial(const struct planning *planning, const struct allocator *allocator)
{
    return allocator->internals[0] &&
           !(defines_action(planning, allocator, WIRE_ALLOCATE, WIRE_REALLOCATE) &&
             defines_action(planning, allocator, WIRE_RELEASE, WIRE_RELEASE));
}

static void add_allocator(struct planning *planning, const struct allocator *allocator)
{
    size_t sites_before = planning->sites.count;
    bool behind_gate = planning->is_library && !allocator->prefix;
    bool present = false;

    for (size_t m = 0; m < ALLOCATOR_MARKERS; m++)
        present |=
            definitions_find(&planning->definitions, allocator->prefix, allocator->markers[m])
                .start != 0;
    if (present && is_partial(planning, allocator)) {
        planning->plan->partial_allocator = allocator->name;
        return;
    }
    for (size_t l = 0; present && l < ALLOCATOR_LISTS; l++) {
        for (const struct allocator_function *f = allocator->lists[l]; f && f->symbol; f++)
            add_function(planning, allocator->prefix, f, false,
                         behind_gate && !allocator_list_is_extension(allocator->lists[l]));
    }
    if (allocator->name && planning->sites.count > sites_before) {
        vector_push(&planning->plan->allocators, allocator->name);
        planning->plan->stands_behind_gate |= behind_gate;
        add_internals(planning, allocator);
    }
}

static void add_custom_allocator(struct planning *planning, const struct custom_allocator *custom)
{
    size_t sites_before = planning->sites.count;

    VECTOR_FOR_EACH(each, &custom->functions) {
        if (add_function(planning, NULL, &each->function, true, false))
            vector_push(&planning->plan->custom_symbols, each->function.symbol);
    }
    if (planning->sites.count > sites_before)
        vector_push(&planning->plan->allocators, "custom");
}

static struct placement placement_in(struct probe_plan *plan)
{
    return (struct placement){&plan->probes, &plan->onward, &plan->allocator_code};
}

static void add_probes(struct planning *planning)
{
    probe_sites_choose(planning->object, planning->sites.items, planning->sites.count);
    for (size_t i = 0; i < planning->sites.count; i++)
        probe_placement_add(planning->object, &planning->sites.items[i], planning->entries.items[i],
                            placement_in(planning->plan));
}

static void add_usdt_probe(struct planning *planning, enum probe_kind kind,
                           const struct usdt_probe *probe, enum wire_action action)
{
    vector_push(
        &planning->plan->probes,
        probe_placed(planning->object,
                     (struct probe){kind, .cookie.action = action,
                                    .semaphore_offset = probe->semaphore_offset,
                                    .function = action == WIRE_GATE ? "the gate" : "memtrace.h"},
                     probe->address));
}

/* In exact mode a gate sleeps on, and is only left out of stacks. */
static void add_usdt_probes(struct planning *planning)
{
    usdt_probes probes = usdt_find(planning->object);
    struct probe_plan *plan = planning->plan;

    VECTOR_FOR_EACH(probe, &probes) {
        if (strcmp(probe->name, "gate") == 0 && !plan->gate_state) {
            plan->gate_state = probe->semaphore_address;
            add_usdt_probe(planning, PROBE_ENTRY, probe, WIRE_GATE);
        } else if (strcmp(probe->name, "annotation") == 0 && !plan->is_annotated) {
            plan->is_annotated = true;
            add_usdt_probe(planning, PROBE_ENTRY, probe, WIRE_ANNOTATE);
            add_usdt_probe(planning, PROBE_BEFORE_ANNOTATION, probe, WIRE_ANNOTATE);
        }
    }
    vector_free(&probes);
}

static void note_import(void *plan, const char *name,
                        const GElf_Sym *symbol __attribute__((unused)))
{
    ((struct probe_plan *)plan)->bypasses_gate |= allocator_name_bypasses_gate(name);
}

const struct probe_plan *probe_plan_for(struct object *object)
{
    if (object->probe_plan)
        return object->probe_plan;

    struct probe_plan *plan = object->probe_plan = memory_zeroed(1, sizeof(*plan));
    struct planning planning = {.object = object, .plan = plan};
    if (object->kind != OBJECT_NATIVE)
        return plan;
    if (object->policy)
        planning.policy = *object->policy;
    add_usdt_probes(&planning);
    if (plan->gate_state)
        return plan;
    if (planning.policy.sampling)
        elf_file_visit_imports(object->elf, note_import, plan);

    /* A stripped program may have an allocator built in. A library exports its own. */
    planning.is_library = path_is_library(object->path);
    bool is_stripped_program = !planning.is_library && !elf_file_section(object->elf, ".symtab");
    AUTO_CLOSE int debug_descriptor =
        is_stripped_program ? debug_file_open(object, object->elf, NULL) : -1;
    planning.debug_file = elf_file_open(debug_descriptor);
    if (is_stripped_program && !planning.debug_file)
        planning.debug_file = mini_debug_open(NULL, object->elf, object->descriptor);
    want_symbols(&planning);
    definitions_read(&planning.definitions, object->elf);
    definitions_read(&planning.definitions, planning.debug_file);

    for (size_t i = 0; i < allocator_table_length; i++)
        add_allocator(&planning, &allocator_table[i]);
    if (planning.policy.custom)
        add_custom_allocator(&planning, planning.policy.custom);
    landmarks_note(plan, object, &planning.definitions);
    add_probes(&planning);

    elf_end(planning.debug_file);
    definitions_free(&planning.definitions);
    vector_free(&planning.sites);
    vector_free(&planning.entries);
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
    struct address_range function = definitions_find(&definitions, NULL, symbol);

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

bool probe_plan_has_allocator(const struct probe_plan *plan, const char *name)
{
    VECTOR_FOR_EACH(known, &plan->allocators) {
        if (strcmp(*known, name) == 0)
            return true;
    }
    return false;
}

static bool any_holds(const address_ranges *ranges, uint64_t address)
{
    VECTOR_FOR_EACH(range, ranges) {
        if (address_range_holds(*range, address))
            return true;
    }
    return false;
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
    if (address_range_holds(plan->thread_cleanup, address) ||
        (plan->shared_free && probe_site_is_direct_call(object, address + 1, plan->shared_free)))
        return FRAME_FREES_CACHE;
    return FRAME_ORDINARY;
}

void probe_plan_destroy(struct probe_plan *plan)
{
    if (!plan)
        return;
    vector_free(&plan->probes);
    vector_free(&plan->allocators);
    vector_free(&plan->custom_symbols);
    string_list_free(&plan->onward);
    string_list_free(&plan->sought);
    vector_free(&plan->allocator_code);
    vector_free(&plan->helper_code);
    free(plan);
}
