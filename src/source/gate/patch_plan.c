#include "source/gate/patch_plan.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "object/probe_plan.h"
#include "source/gate/spliced_file.h"
#include "wire/spliced_layout.h"

enum {
    /* These add to the cost of the pages. A diversion that is in place costs nothing. */
    COST_OF_DIVERSION = 10,
    COST_AT_PROBE = 8,  /* where a memtrace in exact mode would put its uprobe */
    COST_AT_ENTRY = 30, /* where debuggers and other tracers put theirs */
    COST_OF_SLOWNESS = 60,
    COST_WITHOUT_ROOM = 3, /* the stub cannot follow its hook */
    IMPOSSIBLE = STUB_PAGE_IMPOSSIBLE,
    METHOD_COUNT = DIVERT_BRANCH + 1,
    USUAL_STUB_BYTES = 192,
    STEPS_TO_ORIGIN = 16,
};

struct chosen_diversion {
    struct diversion diversion;
    const struct divertible *function;
    struct object *object;
    uint64_t bias;
};

struct option {
    int cost;
    struct diversion diversion;
};

/* The search for one function's cheapest set of diversions that every path passes once. */
struct search {
    struct patch_plan *plan;
    struct chosen_diversion place; /* without its diversion */
    struct option options[PROLOGUE_MAX_POINTS][METHOD_COUNT];
    int costs[PROLOGUE_MAX_POINTS]; /* of covering all paths from a point on */
    bool is_intact[PROLOGUE_MAX_POINTS];
    bool has_foreign_code;
};

static uint64_t instruction_of(const struct chosen_diversion *chosen)
{
    return chosen->bias + chosen->diversion.point->address;
}

static struct hook hook_of(const struct chosen_diversion *chosen, size_t index)
{
    return (struct hook){instruction_of(chosen) + chosen->diversion.offset,
                         chosen->bias + chosen->diversion.landings[index]};
}

static uint64_t stub_behind(const struct patch_plan *plan, struct hook hook)
{
    uint8_t bytes[DIVERSION_HOOK_BYTES];

    stub_pages_get(plan->pages, hook.landing, bytes, sizeof(bytes));
    return diversion_read_hook(hook, bytes);
}

static byte_list write_stub(const struct patch_plan *plan, const struct chosen_diversion *chosen,
                            struct hook hook, uint64_t address)
{
    struct stub_setting setting = {chosen->bias, plan->gate + spliced_file_entry(),
                                   plan->gate + SPLICED_STATE_OFFSET,
                                   hook.landing == hook_of(chosen, 0).landing};

    return diversion_write_stub(&chosen->diversion, &chosen->function->call, &setting, address);
}

static bool has_stub(const struct patch_plan *plan, const struct chosen_diversion *chosen,
                     struct hook hook)
{
    uint64_t address = stub_behind(plan, hook);
    byte_list stub = address ? write_stub(plan, chosen, hook, address) : (byte_list){0};
    AUTO_FREE uint8_t *present = memory_zeroed(stub.count + 1, 1);

    stub_pages_get(plan->pages, address, present, stub.count);

    bool is_same = stub.count && memcmp(present, stub.items, stub.count) == 0;
    vector_free(&stub);
    return is_same;
}

static bool is_in_place(const struct patch_plan *plan, const struct chosen_diversion *chosen)
{
    const struct code_change *earlier = code_changes_find(plan->earlier, hook_of(chosen, 0).origin);
    bool is_whole = earlier && earlier->is_present && earlier->byte == chosen->diversion.byte;

    for (size_t i = 0; is_whole && i < chosen->diversion.landing_count; i++)
        is_whole = has_stub(plan, chosen, hook_of(chosen, i));
    return is_whole;
}

static bool changes_bytes_of(const struct chosen_diversion *one,
                             const struct chosen_diversion *other)
{
    return hook_of(one, 0).origin - instruction_of(other) < other->diversion.length;
}

static bool hooks_overlap(const struct chosen_diversion *one, const struct chosen_diversion *other)
{
    for (size_t i = 0; i < one->diversion.landing_count; i++) {
        for (size_t j = 0; j < other->diversion.landing_count; j++) {
            if ((one != other || i != j) &&
                hook_of(one, i).landing - hook_of(other, j).landing + DIVERSION_HOOK_BYTES - 1 <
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
        struct hook hook = hook_of(chosen, i);

        cost += stub_pages_cost(plan->pages, hook.landing, DIVERSION_HOOK_BYTES);
        if (i && hook.landing - hook_of(chosen, 0).landing < USUAL_STUB_BYTES)
            cost += COST_WITHOUT_ROOM;
        if (cost >= IMPOSSIBLE || stub_behind(plan, hook))
            continue;
        if (!stub_pages_are_blank(plan->pages, hook.landing, DIVERSION_HOOK_BYTES))
            return IMPOSSIBLE;
        if (!i && !stub_pages_are_blank(plan->pages, hook.landing, USUAL_STUB_BYTES))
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
            (change->address - instruction_of(chosen) < chosen->diversion.length ||
             hook_of(chosen, 0).origin - change->address < DIVERSION_HOOK_BYTES))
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
    for (size_t i = 0; i < length; i++) {
        if (present[i] != wanted[i] &&
            !((breakpoint_mask >> i & 1) && diversion_is_breakpoint(present[i])))
            return false;
    }
    return true;
}

static struct option best_option(const struct search *search, const struct prologue_point *point,
                                 enum diversion_method method, const uint8_t *present)
{
    AUTO_FREE struct diversion *variants =
        memory_resize(NULL, DIVERSION_MAX_VARIANTS, sizeof(*variants));
    size_t count = diversion_list(point, method, variants);
    int base = count ? COST_OF_DIVERSION + cost_of_place(&search->place, point) : 0;
    struct chosen_diversion candidate = search->place;
    struct option best = {.cost = IMPOSSIBLE};

    for (size_t i = 0; i < count && best.cost; i++) {
        candidate.diversion = variants[i];
        /* A byte that looks like a breakpoint could not be told from one. */
        if (diversion_is_breakpoint(variants[i].byte) ||
            !bytes_suit(present, point->bytes, MAX(variants[i].length, point->length),
                        diversion_breakpoint_mask(&variants[i])))
            continue;

        int cost = is_in_place(search->plan, &candidate)
                       ? 0
                       : base + (variants[i].is_slower ? COST_OF_SLOWNESS : 0) +
                             cost_of_landings(search->plan, &candidate);
        if (cost < best.cost && is_clear_of_others(search->plan, &candidate))
            best = (struct option){cost, variants[i]};
    }
    return best;
}

/* The code as it would be with every earlier diversion undone. */
static void read_present(const struct patch_plan *plan, uint64_t address, uint8_t *bytes)
{
    memset(bytes, 0, PROLOGUE_POINT_BYTES);
    if (pread(plan->memory, bytes, PROLOGUE_POINT_BYTES, (off_t)address) <= 0)
        return;
    VECTOR_FOR_EACH(change, plan->earlier) {
        if (change->is_present && change->address - address < PROLOGUE_POINT_BYTES)
            bytes[change->address - address] = change->original;
    }
}

static void list_options(struct search *search)
{
    const prologue_points *points = &search->place.function->points;

    for (size_t i = 0; i < points->count; i++) {
        const struct prologue_point *point = &points->items[i];
        uint8_t present[PROLOGUE_POINT_BYTES];

        read_present(search->plan, search->place.bias + point->address, present);
        search->is_intact[i] = bytes_suit(present, point->bytes, point->length, 1);
        search->has_foreign_code |= memcmp(present, point->bytes, point->length) != 0;
        for (enum diversion_method method = 0; method <= DIVERT_BRANCH; method++)
            search->options[i][method] = best_option(search, point, method, present);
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

/* An option that clashes with one of the same function is ruled out for the next try. */
static bool take(struct search *search, struct option *option)
{
    struct chosen_diversion chosen = search->place;

    chosen.diversion = option->diversion;
    if (!is_clear_of_others(search->plan, &chosen)) {
        option->cost = IMPOSSIBLE;
        return false;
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

/* Keeps the stubs that are laid out later off the landings. */
static void reserve_landings(struct patch_plan *plan, const struct chosen_diversion *chosen)
{
    for (size_t i = 0; i < chosen->diversion.landing_count; i++) {
        struct hook hook = hook_of(chosen, i);
        uint8_t bytes[DIVERSION_HOOK_BYTES];

        if (!stub_behind(plan, hook) &&
            diversion_write_hook(hook, hook.landing + DIVERSION_HOOK_BYTES, bytes))
            stub_pages_put(plan->pages, hook.landing, bytes, sizeof(bytes));
    }
}

static bool add_function(struct patch_plan *plan, struct chosen_diversion place,
                         struct error *error)
{
    AUTO_FREE struct search *search = memory_zeroed(1, sizeof(*search));
    size_t count_before = plan->chosen.count;

    search->plan = plan;
    search->place = place;
    list_options(search);
    for (add_up_costs(search); search->costs[0] < IMPOSSIBLE; add_up_costs(search)) {
        if (cover(search, 0)) {
            for (size_t i = count_before; i < plan->chosen.count; i++)
                reserve_landings(plan, &plan->chosen.items[i]);
            return true;
        }
        plan->chosen.count = count_before;
    }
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
    return true;
}

static bool try_stub_at(struct patch_plan *plan, const struct chosen_diversion *chosen,
                        struct hook hook, uint64_t address)
{
    byte_list stub = write_stub(plan, chosen, hook, address);
    uint8_t bytes[DIVERSION_HOOK_BYTES];
    bool fits = stub.count && stub_pages_cost(plan->pages, address, stub.count) < IMPOSSIBLE &&
                stub_pages_are_blank(plan->pages, address, stub.count) &&
                diversion_write_hook(hook, address, bytes);

    if (fits) {
        stub_pages_put(plan->pages, address, stub.items, stub.count);
        stub_pages_put(plan->pages, hook.landing, bytes, sizeof(bytes));
    }
    vector_free(&stub);
    return fits;
}

/* From a landing that is very far off, a stub may not reach all that the function does. */
static bool lay_out_elsewhere(struct patch_plan *plan, const struct chosen_diversion *chosen,
                              struct hook hook)
{
    byte_list model = write_stub(plan, chosen, hook, instruction_of(chosen));
    int64_t step = (int64_t)(hook.origin - hook.landing) / STEPS_TO_ORIGIN;
    bool has_place = false;

    for (int64_t i = 0; model.count && !has_place && i < STEPS_TO_ORIGIN; i++) {
        uint64_t room = stub_pages_find_room(plan->pages, hook.landing + (uint64_t)(i * step), model.count);

        has_place = room && try_stub_at(plan, chosen, hook, room);
    }
    vector_free(&model);
    return has_place;
}

static struct patch describe(const struct patch_plan *plan, const struct chosen_diversion *chosen)
{
    const struct diversion *diversion = &chosen->diversion;
    struct patch patch = {{hook_of(chosen, 0).origin, diversion->point->bytes[diversion->offset],
                           diversion->byte, true},
                          instruction_of(chosen),
                          .length = diversion->length,
                          .breakpoint_mask = diversion_breakpoint_mask(diversion),
                          .is_in_place = is_in_place(plan, chosen)};

    memcpy(patch.bytes, diversion->point->bytes, sizeof(patch.bytes));
    patch.bytes[diversion->offset] = diversion->byte;
    return patch;
}

/* The stubs that can follow their hooks get their places first. */
struct object *patch_plan_finish(struct patch_plan *plan, struct error *error)
{
    VECTOR_FOR_EACH(chosen, &plan->chosen) {
        struct hook usual = hook_of(chosen, 0);

        vector_push(&plan->patches, describe(plan, chosen));
        if (!has_stub(plan, chosen, usual))
            try_stub_at(plan, chosen, usual, usual.landing + DIVERSION_HOOK_BYTES);
    }
    VECTOR_FOR_EACH(chosen, &plan->chosen) {
        for (size_t i = 0; i < chosen->diversion.landing_count; i++) {
            struct hook hook = hook_of(chosen, i);

            if (has_stub(plan, chosen, hook) || lay_out_elsewhere(plan, chosen, hook))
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
