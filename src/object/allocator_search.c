#include "object/allocator_search.h"

#include "base/text.h"
#include "object/control_flow.h"
#include "object/elf_file.h"

void allocator_search_want(struct definitions *definitions, const struct probe_policy *policy)
{
    for (size_t i = 0; i < allocator_table_length; i++) {
        const struct allocator *allocator = &allocator_table[i];

        for (size_t m = 0; m < ALLOCATOR_MARKERS; m++)
            definitions_want(definitions, allocator->prefix, allocator->markers[m]);
        for (size_t l = 0; l < ALLOCATOR_LISTS; l++) {
            for (const struct allocator_function *f = allocator->lists[l]; f && f->symbol; f++)
                definitions_want(definitions, allocator->prefix, f->symbol);
        }
    }
    if (policy->custom) {
        VECTOR_FOR_EACH(each, &policy->custom->functions)
            definitions_want(definitions, NULL, each->function.symbol);
    }
}

/* Each probe takes time to place, so a run gets none that it has no use for. */
static bool is_wanted(const struct probe_policy *policy, struct signature signature)
{
    if (signature.action == WIRE_PTRACE)
        return policy->is_tracer;
    if (signature.action == WIRE_MILESTONE && signature.count == WIRE_LAST_CALL)
        return policy->seizes_at_exit || policy->lacks_bpf;
    if (allocator_signature_is_exec(signature) ||
        (signature.action == WIRE_MILESTONE && signature.count == WIRE_FORK))
        return policy->scans && policy->is_tracer;
    return policy->scans || signature.action != WIRE_MILESTONE;
}

/* Returns whether an earlier function has the same body. That one then stands for both. */
static bool merge_with_known(struct allocator_search *search, uint64_t entry, uint64_t body)
{
    VECTOR_FOR_EACH(known, &search->plan->heap_functions) {
        if (known->code.start == body && known->thunk.start != entry)
            known->thunk = (struct span){0};
    }
    VECTOR_FOR_EACH(known, &search->sites) {
        if (known->function.start == body)
            return true;
    }
    return false;
}

/* Returns whether the object defines the function. `allocator` is NULL for a custom one. */
static bool add_function(struct allocator_search *search, const struct allocator *allocator,
                         const struct allocator_function *function, bool behind_gate)
{
    bool custom = !allocator;
    struct span code =
        definitions_find(search->definitions, custom ? NULL : allocator->prefix, function->symbol);
    struct signature signature = function->signature;
    enum wire_action action = signature.action;

    if (!code.start || !object_segment_at(search->object, code.start) ||
        !is_wanted(search->policy, signature))
        return false;
    if (action < WIRE_MAP || action == ONLY_PASSES_ON)
        vector_push(&search->plan->allocator_code, code);
    if (action == ONLY_PASSES_ON)
        return true;

    uint64_t body = control_flow_skip_thunks(search->object, code.start);
    if (merge_with_known(search, code.start, body))
        return true;

    struct span thunk = body != code.start ? code : (struct span){0};
    if (thunk.start)
        code = definitions_at(search->definitions, body);
    if (action < WIRE_MAP) {
        bool keeps_thunk = !custom && allocator_keeps_body_private(allocator, function->symbol);

        vector_push(&search->plan->heap_functions,
                    (struct heap_function){function->symbol, custom ? "custom" : allocator->name,
                                           code, signature, custom,
                                           keeps_thunk ? thunk : (struct span){0}});
    } else {
        vector_push(&search->plan->other_functions,
                    (struct other_function){function->symbol, code, signature});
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
    vector_push(&search->entries,
                (struct probe){PROBE_ENTRY, .cookie = cookie, .function = function->symbol,
                               .serves_heap = action < WIRE_MAP});
    vector_push(
        &search->sites,
        (struct probe_site){
            .function = code,
            .argument_mask = allocator_argument_mask(signature),
            .needs_all_preserved = action == WIRE_MILESTONE && signature.count < WIRE_MAKE_FIBER,
            .may_be_late = action == WIRE_UNMAP && signature.size != WIRE_NO_ARGUMENT,
            .skips_null = action == WIRE_RELEASE && signature.pointer == 0,
        });
    return true;
}

struct internals {
    const struct allocator *allocator;
    span_list *code;
};

static void note_internal(void *context, const char *name, const GElf_Sym *symbol)
{
    const struct internals *internals = context;
    const char *const *prefixes = internals->allocator->internals;
    /* A C++ file's constructor is named after the file, or after its first variable. */
    bool is_internal =
        text_starts_with(name, "_GLOBAL__sub_I_") && strstr(name, internals->allocator->name);

    for (size_t i = 0; i < ALLOCATOR_INTERNALS && prefixes[i]; i++)
        is_internal |= text_starts_with(name, prefixes[i]);
    if (is_internal && GELF_ST_TYPE(symbol->st_info) == STT_FUNC)
        vector_push(internals->code,
                    (struct span){symbol->st_value, symbol->st_value + symbol->st_size});
}

/* An allocator also maps memory from its constructor and its own threads. */
static void add_internals(struct allocator_search *search, const struct allocator *allocator)
{
    if (allocator->library &&
        text_starts_with(path_basename(search->object->path), allocator->library)) {
        search->plan->is_allocator_library = true;
    } else if (allocator->internals[0]) {
        struct internals internals = {allocator, &search->plan->helper_code};

        elf_file_visit_symbols(search->object->elf, note_internal, &internals);
        elf_file_visit_symbols(search->debug_file, note_internal, &internals);
    }
}

static bool defines_action(const struct allocator_search *search, const struct allocator *allocator,
                           enum wire_action first, enum wire_action last)
{
    for (size_t l = 0; l < ALLOCATOR_LISTS; l++) {
        for (const struct allocator_function *f = allocator->lists[l]; f && f->symbol; f++) {
            if (f->signature.action >= first && f->signature.action <= last &&
                definitions_find(search->definitions, allocator->prefix, f->symbol).start)
                return true;
        }
    }
    return false;
}

/*
 * The compiler can inline half of an allocator away. Probing the rest would make every block an
 * unknown one, or a leak.
 */
static bool is_partial(const struct allocator_search *search, const struct allocator *allocator)
{
    return allocator->internals[0] &&
           !(defines_action(search, allocator, WIRE_ALLOCATE, WIRE_REALLOCATE) &&
             defines_action(search, allocator, WIRE_RELEASE, WIRE_RELEASE));
}

static void add_allocator(struct allocator_search *search, const struct allocator *allocator)
{
    size_t sites_before = search->sites.count;
    bool behind_gate = search->is_library && !allocator->prefix;
    bool present = false;

    for (size_t m = 0; m < ALLOCATOR_MARKERS; m++)
        present |=
            definitions_find(search->definitions, allocator->prefix, allocator->markers[m]).start !=
            0;
    if (present && is_partial(search, allocator)) {
        search->plan->partial_allocator = allocator->name;
        return;
    }
    for (size_t l = 0; present && l < ALLOCATOR_LISTS; l++) {
        for (const struct allocator_function *f = allocator->lists[l]; f && f->symbol; f++)
            add_function(search, allocator, f,
                         behind_gate && !allocator_list_is_extension(allocator->lists[l]));
    }
    if (allocator->name && search->sites.count > sites_before) {
        vector_push(&search->plan->allocators, allocator->name);
        search->plan->stands_behind_gate |= behind_gate;
        add_internals(search, allocator);
    }
}

static void add_custom_allocator(struct allocator_search *search,
                                 const struct custom_allocator *custom)
{
    size_t sites_before = search->sites.count;

    VECTOR_FOR_EACH(each, &custom->functions) {
        if (add_function(search, NULL, &each->function, false))
            vector_push(&search->plan->custom_symbols, each->function.symbol);
    }
    if (search->sites.count > sites_before)
        vector_push(&search->plan->allocators, "custom");
}

void allocator_search_run(struct allocator_search *search)
{
    for (size_t i = 0; i < allocator_table_length; i++)
        add_allocator(search, &allocator_table[i]);
    if (search->policy->custom)
        add_custom_allocator(search, search->policy->custom);
}
