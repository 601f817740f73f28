#include "object/callees.h"

#include "arch/instruction_flow.h"
#include "base/text.h"
#include "object/allocators.h"
#include "object/function_extents.h"

enum {
    MAX_INSTRUCTIONS = 512, /* that are followed in search of tail calls */
    RETPOLINE_BYTES =
        16, /* it calls its own end, and so makes a return of a jump through a pointer */
};

struct heap_slot {
    uint64_t address;
    const char *name;
};

struct callee_table {
    WORD_MAP(struct heap_slot) slots;
    bool has_cxx;
    bool imports_operators;
    bool knows_extents;
    struct function_extents extents;
};

static void note_slot(void *context, uint64_t slot, const char *name, enum slot_use use)
{
    struct callee_table *table = context;
    const char *known = allocator_standard_name(name);
    bool is_cxx = text_starts_with(name, "_Z");

    table->has_cxx |= is_cxx;
    table->imports_operators |= is_cxx && known;
    if (known && slot && use != SLOT_IN_VARIABLE)
        word_map_obtain(&table->slots, slot)->name = known;
}

static struct callee_table *table_for(struct object *object)
{
    if (!object->callee_table) {
        object->callee_table = memory_zeroed(1, sizeof(*object->callee_table));
        object->callee_table->has_cxx = elf_file_section(object->elf, ".gcc_except_table") != NULL;
        elf_file_visit_slots(object->elf, note_slot, object->callee_table);
    }
    return object->callee_table;
}

struct search {
    const struct callee_table *table;
    address_list pending;
    callee_names names;
};

/* Returns whether it is known where the branch leads. */
static bool follow(struct search *search, const struct instruction_flow *branch)
{
    const struct heap_slot *slot =
        branch->slot ? word_map_find(&search->table->slots, branch->slot) : NULL;

    if (slot)
        vector_push(&search->names, slot->name);
    else if (branch->target)
        vector_push(&search->pending, branch->target);
    return slot || branch->target;
}

/* Whether the function can only go on after this call at the next instruction. */
static bool is_plain_call(struct object *object, const struct instruction_flow *call)
{
    struct callee_table *table = table_for(object);

    if (call->target >= call->next && call->target - call->next <= RETPOLINE_BYTES)
        return false;
    if (table->has_cxx && !table->knows_extents)
        table->extents = function_extents_read(object->elf);
    table->knows_extents = true;
    return !span_list_holds(&table->extents.with_handlers, call->address);
}

callee_names callees_find(struct object *object, uint64_t address)
{
    struct code_reader reader = {.code = object_code(object)};
    struct search search = {.table = table_for(object)};
    struct instruction_flow flow;
    word_set visited = {0};
    bool is_known = word_map_count(&search.table->slots) &&
                    instruction_flow_read_call_before(&reader, address + 1, &flow) &&
                    follow(&search, &flow);

    while (is_known && search.pending.count) {
        uint64_t next = search.pending.items[--search.pending.count];

        if (word_map_find(&visited, next))
            continue;
        word_map_obtain(&visited, next);
        is_known = word_map_count(&visited) <= MAX_INSTRUCTIONS &&
                   instruction_flow_read(&reader, next, &flow) &&
                   (flow.kind != FLOW_CALL || is_plain_call(object, &flow)) &&
                   ((flow.kind != FLOW_JUMP && flow.kind != FLOW_BRANCH) || follow(&search, &flow));
        if (flow.kind == FLOW_STRAIGHT || flow.kind == FLOW_BRANCH || flow.kind == FLOW_CALL)
            vector_push(&search.pending, flow.next);
    }
    if (!is_known)
        vector_free(&search.names);
    word_map_free(&visited);
    vector_free(&search.pending);
    return search.names;
}

bool callees_may_hide_operators(struct object *object)
{
    return table_for(object)->has_cxx && !table_for(object)->imports_operators;
}

void callee_table_destroy(struct callee_table *table)
{
    if (!table)
        return;
    word_map_free(&table->slots);
    function_extents_free(&table->extents);
    free(table);
}
