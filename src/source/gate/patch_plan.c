#include "source/gate/patch_plan.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "object/probe_plan.h"

enum {
    /* These add to the cost of the pages. A diversion that is in place costs nothing. */
    COST_OF_DIVERSION = 10,
    COST_AT_PROBE = 8,  /* where a memtrace in exact mode would put its uprobe */
    COST_AT_ENTRY = 30, /* where debuggers and other tracers put theirs */
    COST_OF_LOST_ARGUMENT = 20,
    COST_OF_SLOWNESS = 60,
    COST_WITHOUT_ROOM = 3, /* the stub cannot follow its hook */
    COST_OF_HELPER = 5,
    COST_OF_WIDTH = 90, /* the running threads have to be stopped */
    IMPOSSIBLE = STUB_PAGE_IMPOSSIBLE,
    USUAL_STUB_BYTES = 192,
};

struct option {
    int cost;
    struct diversion diversion;
};

/* The search for one function's cheapest set of diversions that every path passes once. */
struct search {
    struct patch_plan *plan;
    struct chosen_diversion place; /* without its diversion */
    struct option options[PROLOGUE_MAX_POINTS][DIVERSION_METHODS];
    int costs[PROLOGUE_MAX_POINTS]; /* of covering all paths from a point on */
    bool is_intact[PROLOGUE_MAX_POINTS];
    bool has_foreign_code;
};

static bool has_earlier(const struct patch_plan *plan, uint64_t address, uint64_t bytes)
{
    const struct code_change *earlier = code_changes_find(plan->earlier, address);

    return earlier && earlier->is_present && earlier->bytes == bytes;
}

static bool is_in_place(const struct patch_plan *plan, const struct chosen_diversion *chosen)
{
    const struct diversion *diversion = &chosen->diversion;
    bool is_whole = has_earlier(plan, chosen_hook(chosen, 0).origin, diversion->bytes) &&
                    (!diversion->helper_offset ||
                     has_earlier(plan, chosen_instruction(chosen) + diversion->helper_offset,
                                 diversion->helper_byte));

    for (size_t i = 0; is_whole && i < chosen->diversion.landing_count; i++)
        is_whole = stub_places_has(&plan->places, chosen, chosen_hook(chosen, i));
    return is_whole;
}

static bool changes_bytes_of(const struct chosen_diversion *one,
                             const struct chosen_diversion *other)
{
    return chosen_hook(one, 0).origin - chosen_instruction(other) < other->diversion.length;
}

static bool hooks_overlap(const struct chosen_diversion *one, const struct chosen_diversion *other)
{
    for (size_t i = 0; i < one->diversion.landing_count; i++) {
        for (size_t j = 0; j < other->diversion.landing_count; j++) {
            if ((one != other || i != j) && chosen_hook(one, i).landing -
                                                    chosen_hook(other, j).landing +
                                                    DIVERSION_HOOK_BYTES - 1 <
                                                2 * DIVERSION_HOOK_BYTES - 1)
                return true;
        }
    }
    return false;
}

static bool clashes(const struct chosen_diversion *one, const struct chosen_diversion *other)
{
    return changes_bytes_of(one, other) || changes_bytes_of(other, one) ||
           hooks_overlap(one, other);
}

static int cost_of_landings(const struct patch_plan *plan, const struct chosen_diversion *chosen)
{
    int cost = 0;

    for (size_t i = 0; i < chosen->diversion.landing_count && cost < IMPOSSIBLE; i++) {
        struct hook hook = chosen_hook(chosen, i);

        cost += stub_pages_cost(plan->places.pages, hook.landing, DIVERSION_HOOK_BYTES);
        if (i && hook.landing - chosen_hook(chosen, 0).landing < USUAL_STUB_BYTES)
            cost += COST_WITHOUT_ROOM;
        if (cost >= IMPOSSIBLE || stub_places_behind(&plan->places, hook))
            continue;
        if (!stub_pages_are_blank(plan->places.pages, hook.landing, DIVERSION_HOOK_BYTES))
            return IMPOSSIBLE;
        if (!i && !stub_pages_are_blank(plan->places.pages, hook.landing, USUAL_STUB_BYTES))
            cost += COST_WITHOUT_ROOM;
    }
    return cost;
}

static bool is_clear_of_others(const struct patch_plan *plan, const struct chosen_diversion *chosen)
{
    VECTOR_FOR_EACH(other, &plan->chosen) {
        if (clashes(chosen, other))
            return false;
    }
    /* When its debugger puts such a byte back, neither jump may get another distance. */
    VECTOR_FOR_EACH(change, plan->earlier) {
        if (!change->is_present &&
            (change->address - chosen_instruction(chosen) < chosen->diversion.length ||
             chosen_hook(chosen, 0).origin - change->address < DIVERSION_HOOK_BYTES))
            return false;
    }
    return !hooks_overlap(chosen, chosen);
}

static int cost_of_place(const struct chosen_diversion *place, const struct prologue_point *point)
{
    const struct segment *segment = object_segment_at(place->object, point->address);

    if (point == place->function->points.items)
        return COST_AT_ENTRY;
    VECTOR_FOR_EACH(probe, &probe_plan_for(place->object)->probes) {
        if (probe->kind != PROBE_SPARE &&
            probe->file_offset == point->address - segment->address + segment->file_offset)
            return COST_AT_PROBE;
    }
    return 0;
}

static bool bytes_suit(const uint8_t *present, const uint8_t *wanted, size_t length,
                       unsigned breakpoint_mask)
{
    for (size_t i = 0, covered; i < length; i += MAX(covered, 1)) {
        uint64_t rest = 0;

        memcpy(&rest, present + i, MIN(length - i, sizeof(rest)));
        covered = breakpoint_mask >> i & 1 ? diversion_breakpoint_bytes(rest) : 0;
        if (!covered && present[i] != wanted[i])
            return false;
    }
    return true;
}

static int cost_of_form(const struct diversion *diversion)
{
    return (diversion->is_slower ? COST_OF_SLOWNESS : 0) +
           (diversion->point->lacks_wished_argument ? COST_OF_LOST_ARGUMENT : 0) +
           (diversion->helper_offset ? COST_OF_HELPER : 0) +
           (diversion->width > 1 ? COST_OF_WIDTH : 0);
}

/* Tracers know the start of a function, but not that of an annotation's instructions. */
static bool may_be_wide(const struct chosen_diversion *place, const struct prologue_point *point)
{
    const struct divertible *function = place->function;

    return function->may_be_wide &&
           (function->code.end == function->code.start || !cost_of_place(place, point));
}

static struct option best_option(const struct search *search, const struct prologue_point *point,
                                 enum diversion_method method, const uint8_t *present)
{
    AUTO_FREE struct diversion *variants =
        memory_resize(NULL, DIVERSION_MAX_VARIANTS, sizeof(*variants));
    address_list offered =
        stub_places_offer(&search->plan->places, search->place.bias, point->address);
    size_t count = method != DIVERT_WIDELY || may_be_wide(&search->place, point)
                       ? diversion_list(point, method, &offered, variants)
                       : 0;
    int base = count ? COST_OF_DIVERSION + cost_of_place(&search->place, point) : 0;
    struct chosen_diversion candidate = search->place;
    struct option best = {.cost = IMPOSSIBLE};

    for (size_t i = 0; i < count && best.cost; i++) {
        candidate.diversion = variants[i];
        /* A byte that looks like a breakpoint could not be told from one. */
        if (diversion_breakpoint_bytes(variants[i].bytes) ||
            !bytes_suit(present, point->bytes, MAX(variants[i].length, point->length),
                        diversion_breakpoint_mask(&variants[i])))
            continue;

        int cost =
            is_in_place(search->plan, &candidate)
                ? 0
                : base + cost_of_form(&variants[i]) + cost_of_landings(search->plan, &candidate);
        if (cost < best.cost && is_clear_of_others(search->plan, &candidate))
            best = (struct option){cost, variants[i]};
    }
    vector_free(&offered);
    return best;
}

/* The code as it would be with every earlier diversion undone. */
static void read_present(const struct patch_plan *plan, uint64_t address, uint8_t *bytes)
{
    memset(bytes, 0, PROLOGUE_POINT_BYTES);
    if (pread(plan->memory, bytes, PROLOGUE_POINT_BYTES, (off_t)address) <= 0)
        return;
    VECTOR_FOR_EACH(change, plan->earlier) {
        for (size_t i = 0; change->is_present && i < change->width; i++) {
            if (change->address + i - address < PROLOGUE_POINT_BYTES)
                bytes[change->address + i - address] = (uint8_t)(change->original >> 8 * i);
        }
    }
}

static void list_options(struct search *search, enum diversion_method last_method)
{
    const prologue_points *points = &search->place.function->points;

    for (size_t i = 0; i < points->count; i++) {
        const struct prologue_point *point = &points->items[i];
        uint8_t present[PROLOGUE_POINT_BYTES];

        read_present(search->plan, search->place.bias + point->address, present);
        search->is_intact[i] = bytes_suit(present, point->bytes, point->length, 1);
        search->has_foreign_code |= memcmp(present, point->bytes, point->length) != 0;
        for (enum diversion_method method = 0; method <= last_method; method++)
            search->options[i][method] = best_option(search, point, method, present);
        if (last_method == DIVERT_WIDELY &&
            search->options[i][DIVERT_WIDELY].cost < search->options[i][DIVERT_INSTRUCTION].cost)
            search->options[i][DIVERT_INSTRUCTION] = search->options[i][DIVERT_WIDELY];
    }
}

static int cost_of_way(const struct search *search, int way)
{
    return way == WAY_NEEDLESS ? 0 : way == WAY_BLOCKED ? IMPOSSIBLE : search->costs[way];
}

static int cost_of_passing(const struct search *search, int index)
{
    const int *ways = search->place.function->points.items[index].ways;

    return cost_of_way(search, ways[WAY_ON]) +
           MIN(search->options[index][DIVERT_BRANCH].cost, cost_of_way(search, ways[WAY_BRANCH]));
}

/* A way leads only to a later point. */
static void add_up_costs(struct search *search)
{
    for (int i = (int)search->place.function->points.count; i-- > 0;) {
        int cost = MIN(search->options[i][DIVERT_INSTRUCTION].cost, cost_of_passing(search, i));

        search->costs[i] = search->is_intact[i] ? MIN(cost, IMPOSSIBLE) : IMPOSSIBLE;
    }
}

/*
 * An option may clash with one of the same function, as two branches to one target do. It then
 * gives way to another variant, or is ruled out for the next try.
 */
static bool take(struct search *search, struct option *option)
{
    struct chosen_diversion chosen = search->place;

    chosen.diversion = option->diversion;
    if (!is_clear_of_others(search->plan, &chosen)) {
        uint8_t present[PROLOGUE_POINT_BYTES];

        read_present(search->plan, chosen_instruction(&chosen), present);
        *option = best_option(search, chosen.diversion.point, chosen.diversion.method, present);
        if (option->cost >= IMPOSSIBLE)
            return false;
        chosen.diversion = option->diversion;
    }
    vector_push(&search->plan->chosen, chosen);
    return true;
}

static bool cover(struct search *search, int index)
{
    if (index == WAY_NEEDLESS)
        return true;

    const int *ways = search->place.function->points.items[index].ways;
    struct option *options = search->options[index];

    if (options[DIVERT_INSTRUCTION].cost <= cost_of_passing(search, index))
        return take(search, &options[DIVERT_INSTRUCTION]);
    return cover(search, ways[WAY_ON]) &&
           (options[DIVERT_BRANCH].cost < cost_of_way(search, ways[WAY_BRANCH])
                ? take(search, &options[DIVERT_BRANCH])
                : cover(search, ways[WAY_BRANCH]));
}

static bool take_cheapest(struct search *search, int limit)
{
    struct patch_plan *plan = search->plan;
    size_t count_before = plan->chosen.count;

    for (add_up_costs(search); search->costs[0] < limit; add_up_costs(search)) {
        if (cover(search, 0)) {
            for (size_t i = count_before; i < plan->chosen.count; i++)
                stub_places_reserve(&plan->places, &plan->chosen.items[i]);
            return true;
        }
        plan->chosen.count = count_before;
    }
    return false;
}

/* The wide ways are many, and are listed only if they could be the cheaper ones. */
static bool add_function(struct patch_plan *plan, struct chosen_diversion place,
                         struct error *error)
{
    AUTO_FREE struct search *search = memory_zeroed(1, sizeof(*search));
    bool may_be_wide = place.function->may_be_wide;

    search->plan = plan;
    search->place = place;
    list_options(search, DIVERT_BRANCH);
    if (take_cheapest(search, may_be_wide ? COST_OF_DIVERSION + COST_OF_WIDTH : IMPOSSIBLE))
        return true;
    if (may_be_wide)
        list_options(search, DIVERT_WIDELY);
    if ((may_be_wide && take_cheapest(search, IMPOSSIBLE)) || place.function->is_optional ||
        (place.function->is_obsolete && !plan->needs_obsolete))
        return true;
    return error_set(error, "%s in %s %s", place.function->name, path_basename(place.object->path),
                     search->has_foreign_code
                         ? "has another tool's breakpoint or patch where it would be diverted"
                         : "has no instruction that can be diverted to a free address");
}

bool patch_plan_add(struct patch_plan *plan, struct object *object, uint64_t bias,
                    struct error *error)
{
    const struct diversion_plan *functions = diversion_plan_for(object);

    if (functions->obstacle)
        return error_set(error, "%s", functions->obstacle);
    VECTOR_FOR_EACH(function, &functions->functions) {
        if (!add_function(plan, (struct chosen_diversion){.function = function, object, bias},
                          error))
            return false;
    }
    for (size_t i = 0; !plan->omits_requests && i < functions->client_requests.count; i++) {
        const struct divertible *request = &functions->client_requests.items[i];

        if (!request->points.count)
            return error_set(error, "%s cannot be decoded", request->name);
        if (!add_function(plan, (struct chosen_diversion){.function = request, object, bias},
                          error))
            return false;
    }
    return true;
}

static void add_patches(struct patch_plan *plan, const struct chosen_diversion *chosen)
{
    const struct diversion *diversion = &chosen->diversion;
    const uint8_t *bytes = diversion->point->bytes;
    struct patch patch = {.instruction = chosen_instruction(chosen),
                          .length = diversion->length,
                          .breakpoint_mask = diversion_breakpoint_mask(diversion),
                          .is_in_place = is_in_place(plan, chosen)};

    memcpy(patch.bytes, bytes, sizeof(patch.bytes));
    memcpy(patch.bytes + diversion->offset, &diversion->bytes, diversion->width);
    if (diversion->helper_offset) {
        patch.bytes[diversion->helper_offset] = diversion->helper_byte;
        patch.change = (struct code_change){patch.instruction + diversion->helper_offset,
                                            bytes[diversion->helper_offset], diversion->helper_byte,
                                            1, .is_present = true};
        vector_push(&plan->patches, patch);
    }
    patch.change = (struct code_change){chosen_hook(chosen, 0).origin, 0, diversion->bytes,
                                        diversion->width, .is_present = true};
    memcpy(&patch.change.original, bytes + diversion->offset, diversion->width);
    vector_push(&plan->patches, patch);
}

/* The stubs that can follow their hooks get their places first. */
struct object *patch_plan_finish(struct patch_plan *plan, struct error *error)
{
    VECTOR_FOR_EACH(chosen, &plan->chosen) {
        struct hook usual = chosen_hook(chosen, 0);

        add_patches(plan, chosen);
        if (!stub_places_has(&plan->places, chosen, usual))
            stub_places_add_in_line(&plan->places, chosen, usual);
    }
    VECTOR_FOR_EACH(chosen, &plan->chosen) {
        for (size_t i = 0; i < chosen->diversion.landing_count; i++) {
            struct hook hook = chosen_hook(chosen, i);

            if (stub_places_has(&plan->places, chosen, hook) ||
                stub_places_add_anywhere(&plan->places, chosen, hook))
                continue;
            error_set(error, "there is no room for the stub of %s in %s", chosen->function->name,
                      path_basename(chosen->object->path));
            return chosen->object;
        }
    }
    return NULL;
}

void patch_plan_free(struct patch_plan *plan)
{
    vector_free(&plan->chosen);
    vector_free(&plan->patches);
}

bool patch_holds(int memory, const struct patch *patch)
{
    uint8_t present[PROLOGUE_POINT_BYTES];

    /* Code that has been unloaded has no calls to miss. */
    return pread(memory, present, patch->length, (off_t)patch->instruction) != patch->length ||
           bytes_suit(present, patch->bytes, patch->length, patch->breakpoint_mask);
}
