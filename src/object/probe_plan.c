#include "object/probe_plan.h"

#include "base/interner.h"
#include "object/allocators.h"
#include "object/elf_file.h"
#include "object/probe_site.h"

static const char debug_symbol[] = "_r_debug";
static const char thread_cleanup_symbol[] = "__malloc_arena_thread_freeres";

/* The symbols that the allocator table names, and where this object defines them. */
struct definitions {
    struct interner names;
    VECTOR(GElf_Sym) symbols;
};

struct planning {
    struct object *object;
    struct probe_plan *plan;
    struct definitions definitions;
    VECTOR(struct probe_site) sites;
    VECTOR(struct signature) signatures;
};

static void want(struct definitions *definitions, const char *name)
{
    if (name && interner_add(&definitions->names, name, strlen(name)) == definitions->symbols.count)
        vector_push(&definitions->symbols, (GElf_Sym){0});
}

static void note_definition(void *context, const char *name, const GElf_Sym *symbol)
{
    struct definitions *definitions = context;
    uint32_t index = interner_find(&definitions->names, name, strlen(name));

    if (index == INTERNER_ABSENT)
        return;
    /* A static function of the same name must not displace the public one. */
    GElf_Sym *known = &definitions->symbols.items[index];
    if (!known->st_value || GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
        *known = *symbol;
}

static void read_definitions(struct definitions *definitions, Elf *elf)
{
    want(definitions, debug_symbol);
    want(definitions, thread_cleanup_symbol);
    for (size_t i = 0; i < allocator_table_length; i++) {
        const struct allocator *allocator = &allocator_table[i];

        for (size_t m = 0; m < ALLOCATOR_MARKERS; m++)
            want(definitions, allocator->markers[m]);
        for (size_t l = 0; l < ALLOCATOR_LISTS; l++) {
            for (const struct allocator_function *f = allocator->lists[l]; f && f->symbol; f++)
                want(definitions, f->symbol);
        }
    }
    elf_file_visit_symbols(elf, note_definition, definitions);
}

/* NULL if the object does not define it. */
static const GElf_Sym *definition(const struct planning *planning, const char *name)
{
    const struct definitions *definitions = &planning->definitions;
    uint32_t index =
        name ? interner_find(&definitions->names, name, strlen(name)) : INTERNER_ABSENT;

    if (index == INTERNER_ABSENT || !definitions->symbols.items[index].st_value)
        return NULL;
    return &definitions->symbols.items[index];
}

static struct address_range extent(const GElf_Sym *symbol)
{
    return symbol ? (struct address_range){symbol->st_value, symbol->st_value + symbol->st_size}
                  : (struct address_range){0};
}

static unsigned argument_mask(struct signature signature)
{
    enum {
        FIRST_FOUR = 0xf /* the mapping calls need their flags and the old size too */
    };

    if (signature.action == WIRE_MAP || signature.action == WIRE_REMAP)
        return FIRST_FOUR;
    return (1U << signature.pointer | 1U << signature.size | 1U << signature.count) &
           ~(1U << WIRE_NO_ARGUMENT);
}

static void add_function(struct planning *planning, const struct allocator_function *function)
{
    const GElf_Sym *symbol = definition(planning, function->symbol);
    enum wire_action action = function->signature.action;

    if (!symbol || GELF_ST_TYPE(symbol->st_info) != STT_FUNC ||
        !object_segment_at(planning->object, symbol->st_value))
        return;
    VECTOR_FOR_EACH(known, &planning->sites) {
        if (known->function.start == symbol->st_value)
            return;
    }
    vector_push(&planning->signatures, function->signature);
    vector_push(
        &planning->sites,
        (struct probe_site){
            .function = extent(symbol),
            .argument_mask = argument_mask(function->signature),
            .needs_return = action != WIRE_RELEASE && action != WIRE_UNMAP && action != WIRE_LOADER,
            .skips_null = action == WIRE_RELEASE && function->signature.pointer == 0,
        });
    if (action < WIRE_MAP)
        vector_push(&planning->plan->heap_functions, extent(symbol));
}

static void add_allocator(struct planning *planning, const struct allocator *allocator)
{
    size_t sites_before = planning->sites.count;
    bool present = false;

    for (size_t m = 0; m < ALLOCATOR_MARKERS; m++)
        present |= definition(planning, allocator->markers[m]) != NULL;
    for (size_t l = 0; present && l < ALLOCATOR_LISTS; l++) {
        for (const struct allocator_function *f = allocator->lists[l]; f && f->symbol; f++)
            add_function(planning, f);
    }
    if (allocator->name && planning->sites.count > sites_before)
        vector_push(&planning->plan->allocators, allocator->name);
}

static void add_probes(struct planning *planning)
{
    probe_sites_choose(planning->object, planning->sites.items, planning->sites.count);
    for (size_t i = 0; i < planning->sites.count; i++) {
        const struct probe_site *site = &planning->sites.items[i];
        const struct signature *signature = &planning->signatures.items[i];
        const struct segment *segment = object_segment_at(planning->object, site->address);

        vector_push(&planning->plan->probes,
                    (struct probe){
                        .file_offset = site->address - segment->address + segment->file_offset,
                        .cookie = {.action = signature->action,
                                   .pointer_argument = signature->pointer,
                                   .size_argument = signature->size,
                                   .count_argument = signature->count,
                                   .pushed_words = site->pushed_words,
                                   .site = (uint8_t)i},
                        .has_return = site->needs_return,
                    });
    }
}

const struct probe_plan *probe_plan_for(struct object *object)
{
    if (object->probe_plan)
        return object->probe_plan;

    struct probe_plan *plan = object->probe_plan = memory_zeroed(1, sizeof(*plan));
    struct planning planning = {.object = object, .plan = plan};
    if (object->kind != OBJECT_NATIVE)
        return plan;

    read_definitions(&planning.definitions, object->elf);
    for (size_t i = 0; i < allocator_table_length; i++)
        add_allocator(&planning, &allocator_table[i]);
    add_probes(&planning);
    if (definition(&planning, "_dl_debug_state"))
        plan->debug_address = extent(definition(&planning, debug_symbol)).start;
    plan->thread_cleanup = extent(definition(&planning, thread_cleanup_symbol));
    if (!plan->thread_cleanup.start && definition(&planning, "gnu_get_libc_version"))
        plan->shared_free = extent(definition(&planning, "free")).start;

    interner_free(&planning.definitions.names);
    vector_free(&planning.definitions.symbols);
    vector_free(&planning.sites);
    vector_free(&planning.signatures);
    return plan;
}

enum frame_role probe_plan_frame_role(struct object *object, uint64_t address)
{
    const struct probe_plan *plan = probe_plan_for(object);

    VECTOR_FOR_EACH(function, &plan->heap_functions) {
        if (address_range_holds(*function, address))
            return FRAME_IN_ALLOCATOR;
    }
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
    vector_free(&plan->heap_functions);
    free(plan);
}
