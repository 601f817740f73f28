#include "object/probe_placement.h"

#include "object/allocators.h"
#include "object/control_flow.h"

struct probe probe_placed(const struct object *object, struct probe probe, uint64_t address)
{
    const struct segment *segment = object_segment_at(object, address);

    probe.file_offset = address - segment->address + segment->file_offset;
    probe.cookie.stepped = !probe_site_is_emulated(object_code(object), address);
    return probe;
}

/* Functions can share an exit, and then it is needed as long as any of them is probed. */
static void add_exit(const struct object *object, const struct probe *entry,
                     struct exit_point point, probe_list *probes)
{
    union wire_cookie cookie = {.pushed_words = point.pushed_words, .has_frame = point.has_frame};

    cookie.reenters = point.reenters;
    cookie.result = point.result;
    cookie.condition = point.condition;

    struct probe exit =
        probe_placed(object,
                     (struct probe){PROBE_EXIT, .cookie = cookie, .function = entry->function,
                                    .serves_heap = entry->serves_heap},
                     point.address);

    VECTOR_FOR_EACH(known, probes) {
        exit.cookie.behind_gate = known->cookie.behind_gate;
        if (known->file_offset == exit.file_offset && known->cookie.bits == exit.cookie.bits) {
            known->cookie.behind_gate &= entry->cookie.behind_gate;
            known->serves_heap &= entry->serves_heap;
            return;
        }
    }
    exit.cookie.behind_gate = entry->cookie.behind_gate;
    vector_push(probes, exit);
}

/*
 * Each probe takes time to place and to remove, so only the functions that are called most get
 * several for one return. A result that lies in memory may not be there before the return itself.
 */
static size_t most_points_per_return(const struct probe *entry)
{
    enum {
        MOST_POINTS = 10
    };
    enum wire_action action = entry->cookie.action;

    if (action == WIRE_ALLOCATE_OUT || action == WIRE_ALLOCATE_STRING)
        return 0;
    return action >= WIRE_MAP || strstr(entry->function, "align") ||
                   strstr(entry->function, "valloc")
               ? 1
               : MOST_POINTS;
}

static void cover_exits(const struct object *object, const struct exits *exits,
                        const struct probe *entry, exit_point_list *points, string_list *onward)
{
    bool at_returns = object->policy && object->policy->exits_at_returns;

    VECTOR_FOR_EACH(address, &exits->returns)
        exit_points_cover(object_code(object), &exits->graph, *address,
                          at_returns ? 0 : most_points_per_return(entry), points);
    VECTOR_FOR_EACH(address, &exits->copies)
        exit_points_add_copy(*address, points);
    /* A preloaded wrapper may come between, so a known allocator's call is left to the next one. */
    VECTOR_FOR_EACH(jump, &exits->onward) {
        if (entry->cookie.custom)
            string_list_add_once(onward, jump->symbol);
        else if (jump->address && allocator_name_allocates(jump->symbol))
            vector_push(points, (struct exit_point){jump->address, .result = WIRE_HANDED_ON});
    }
}

/* Of free's exits, only those that start it over matter. Its entry then sees one call twice. */
static void add_exits(struct object *object, struct span function, struct probe *entry,
                      struct placement placement)
{
    struct exits exits = control_flow_find_exits(object, placement.signs, function);
    exit_point_list points = {0};

    if (entry->cookie.action == WIRE_RELEASE) {
        exit_points_find_reentries(object_code(object), &exits.graph, function.start, &points);
    } else {
        cover_exits(object, &exits, entry, &points, placement.onward);
        entry->cookie.may_vanish |= exits.is_incomplete;
    }
    VECTOR_FOR_EACH(point, &points)
        add_exit(object, entry, *point, placement.probes);
    if (entry->cookie.action < WIRE_MAP && !entry->cookie.custom)
        vector_append(placement.allocator_code, exits.distant_calls.items,
                      exits.distant_calls.count);
    vector_free(&points);
    exits_free(&exits);
}

/* Every debugger has a breakpoint on the loader's hook, so the probes keep off it. */
static void add_loader_probes(const struct object *object, uint64_t hook, struct probe entry,
                              probe_list *probes)
{
    address_list passes = control_flow_find_passes(object, hook, false);

    VECTOR_FOR_EACH(address, &passes) {
        if (object_segment_at(object, *address))
            vector_push(probes, probe_placed(object, entry, *address));
    }
    vector_free(&passes);
}

void probe_placement_add(struct object *object, const struct probe_site *site, struct probe entry,
                         struct placement placement)
{
    if (entry.cookie.action == WIRE_LOADER) {
        add_loader_probes(object, site->function.start, entry, placement.probes);
        return;
    }
    if (wire_action_has_result(entry.cookie.action) || entry.cookie.action == WIRE_RELEASE)
        add_exits(object, site->function, &entry, placement);
    for (const struct probe_point *point = site->points; point < site->points + site->point_count;
         point++) {
        entry.kind = point == site->points ? PROBE_ENTRY : PROBE_SPARE;
        entry.cookie.pushed_words = point->pushed_words;
        entry.cookie.saved_registers = point->saved_registers;
        if (entry.cookie.action == WIRE_RELEASE)
            entry.cookie.count_argument = point->spoilt_arguments >> WIRE_SIZED_DELETE_ARGUMENT & 1
                                              ? WIRE_NO_ARGUMENT
                                              : WIRE_SIZED_DELETE_ARGUMENT;
        if (entry.cookie.action == WIRE_UNMAP)
            entry.cookie.is_late = point->is_late;
        vector_push(placement.probes, probe_placed(object, entry, point->address));
    }
}

/* Its role is not known, so its exits are placed as for the most demanding one. */
void probe_placement_add_onward(struct object *object, struct span function, const char *name,
                                struct placement placement)
{
    struct probe entry = {.cookie = {.action = WIRE_ALLOCATE_OUT, .custom = true},
                          .function = name,
                          .serves_heap = true};

    add_exits(object, function, &entry, placement);
}
