#include "object/shared_helpers.h"

#include <sys/param.h>

#include "arch/distant_branches.h"
#include "arch/frame_row.h"
#include "object/landmarks.h"

struct search {
    span_list own_code; /* the heap's functions, and all that the one in question jumps to */
    word_set entries;   /* where a helper may begin */
    struct span range;  /* of those */
    bool is_shared;
};

/* Unlike a part of the function that the compiler has moved away, a helper starts with no frame. */
static void find_entries(struct object *object, const struct exits *exits, struct search *search)
{
    struct outermost_signs signs = landmarks_outermost_signs(probe_plan_for(object));
    struct code_reader reader = {.code = object_code(object)};
    span_list visited = {0};
    struct instruction_flow flow;

    VECTOR_FOR_EACH(step, &exits->graph.steps) {
        if (instruction_flow_read(&reader, step->to, &flow))
            vector_push(&visited, (struct span){flow.address, flow.next});
        if (span_list_holds(&search->own_code, step->to) ||
            !instruction_flow_read(&reader, step->from, &flow) || flow.kind == FLOW_STRAIGHT ||
            frame_row_rule_can_follow_call(frame_table_rule(object, signs, step->to)))
            continue;
        word_map_obtain(&search->entries, step->to);
        search->range =
            (struct span){MIN(search->range.start, step->to), MAX(search->range.end, step->to + 1)};
    }
    vector_append(&search->own_code, visited.items, visited.count);
    span_list_merge(&search->own_code);
    vector_free(&visited);
}

static void note_way(void *context, uint64_t from, uint64_t to)
{
    struct search *search = context;

    search->is_shared |=
        word_map_find(&search->entries, to) && !span_list_holds(&search->own_code, from);
}

/* The loaded parts also have the table of exported functions, and the relocations of pointers. */
static void find_ways(const struct object *object, struct search *search)
{
    segment_list loaded = {0};
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(object->elf, i, &header); i++) {
        if (header.p_type == PT_LOAD && header.p_filesz <= (uint64_t)object->status.st_size)
            vector_push(&loaded,
                        (struct segment){header.p_vaddr, header.p_offset, header.p_filesz});
    }
    distant_branches_visit(object_code(object), search->range, note_way, search);
    distant_branches_visit_other_ways((struct machine_code){object->descriptor, &loaded},
                                      search->range, note_way, search);
    vector_free(&loaded);
}

bool shared_helpers_exist(struct object *object, const struct exits *exits)
{
    struct search search = {.range.start = UINT64_MAX};
    bool helper_calls = false;

    VECTOR_FOR_EACH(other, &probe_plan_for(object)->heap_functions)
        vector_push(&search.own_code, other->code);
    span_list_merge(&search.own_code);
    VECTOR_FOR_EACH(call, &exits->distant_calls)
        helper_calls |= !span_list_holds(&search.own_code, call->start);
    if (helper_calls)
        find_entries(object, exits, &search);
    if (search.range.end)
        find_ways(object, &search);
    vector_free(&search.own_code);
    word_map_free(&search.entries);
    return search.is_shared;
}
