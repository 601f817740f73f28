#include "analysis/diff.h"

#include <math.h>
#include <sys/param.h>

#include "analysis/coverage.h"
#include "analysis/pairing.h"
#include "base/text.h"
#include "base/units.h"
#include "base/whole.h"

enum {
    NEAR_CALLERS = 8
};

typedef VECTOR(struct place) place_list;

struct gathering {
    const struct diff_request *request;
    struct folding *folding;
    const struct profile *profile;
    struct interner *families;
    struct interner keys;
    place_list places;
    place_sites *sites;
};

char *diff_module_name(const struct profile_frame *frame)
{
    const char *name = path_basename(frame->module ?: "");
    const char *suffix = strstr(name, ".so");

    return suffix ? string_format("[%.*s]", (int)(suffix - name), name)
                  : string_copy(frame->module ? "[program]" : "[generated]");
}

/* A frame without a name is known by its module and its nearest caller that has one. */
static uint32_t family_of(struct gathering *gathering, const struct profile_site *site,
                          size_t depth)
{
    const struct profile_stack *stack = &site->stack;
    bool by_module = gathering->request->grouping == GROUP_MODULE;
    AUTO_FREE char *module = NULL;
    const char *name = NULL;

    for (size_t at = depth; !by_module && !name && at < MIN(stack->depth, depth + NEAR_CALLERS);
         at++)
        name = folding_name(gathering->folding, stack->frames[at]);
    if (stack->depth && (by_module || !folding_name(gathering->folding, stack->frames[depth])))
        module = diff_module_name(profile_frame_at(gathering->profile, stack, depth));

    AUTO_FREE char *key = string_format("%d %s/%s", site->storage, module ?: "", name ?: "");
    return interner_add(gathering->families, key, strlen(key));
}

static void gather_site(struct gathering *gathering, const struct profile_process *process,
                        const struct profile_site *site, uint64_t weight)
{
    size_t depth = folding_blame(gathering->folding, &site->stack);
    const struct profile_frame *frame =
        site->stack.depth ? profile_frame_at(gathering->profile, &site->stack, depth) : NULL;
    uint32_t family = family_of(gathering, site, depth);
    struct group_key key = {.variant = family};

    if (frame && gathering->request->grouping == GROUP_LINE) {
        key.file_or_module = frame->line ? frame->file : frame->module;
        key.line_or_offset = frame->line ?: frame->offset;
    }

    size_t index = interner_add(&gathering->keys, &key, sizeof(key));
    if (index >= gathering->places.count)
        vector_push(&gathering->places, (struct place){.family = family});

    struct place *place = &gathering->places.items[index];
    place->weight += weight;
    place->variance += weight ? sort_variance(&site->figures, gathering->request->key) : 0;
    place->paths += weight > 0;
    if (weight) {
        vector_push(gathering->sites, (struct place_site){site, weight, place->first_site});
        place->first_site = (uint32_t)gathering->sites->count;
    }
    tally_merge(&place->tally, &site->figures.tally);
    if (!place->heaviest || weight > place->heaviest_weight) {
        place->heaviest = site;
        place->heaviest_weight = weight;
        place->process = process;
        place->blamed_depth = depth;
        place->frame = frame;
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;

    return ORDER(a->family, b->family) ?: place_order(a, b);
}

/* Places without weight come along, since they help to pair up their neighbours. */
static place_list gather(struct diff *diff, enum side side, struct interner *families)
{
    const struct diff_request *request = &diff->request;
    struct gathering gathering = {.request = request,
                                  .folding = diff->foldings[side],
                                  .profile = request->profiles[side],
                                  .families = families,
                                  .sites = &diff->sites[side]};

    VECTOR_FOR_EACH(process, &gathering.profile->processes) {
        AUTO_FREE uint64_t *weights =
            site_weights(gathering.folding,
                         &(struct ranking_request){gathering.profile, process, request->storage,
                                                   request->key, GROUP_LINE});

        for (size_t i = 0; i < process->sites.count; i++) {
            if (site_is_among(&process->sites.items[i], request->storage))
                gather_site(&gathering, process, &process->sites.items[i], weights[i]);
            diff->totals[side] += weights[i];
        }
    }
    interner_free(&gathering.keys);
    vector_sort(&gathering.places, compare_places);
    return gathering.places;
}

/* A side without a sample has no variance of its own, and gets that of the other side's weight. */
static uint64_t error_of(const struct diff *diff, const struct change *change)
{
    enum storage storage = diff->request.storage;
    bool may_be_sampled = !storage_is_mapping(storage) && storage != STORAGE_TOUCHED;
    double variance = 0;

    for (enum side side = 0; side < SIDE_COUNT && may_be_sampled; side++) {
        const struct place *other = &change->sides[!side];
        double interval = (double)diff->request.profiles[side]->sample_interval;
        uint64_t size = other->tally.allocated_bytes / MAX(other->tally.allocations, 1) ?: 1;

        if (change->sides[side].weight || !interval)
            variance += change->sides[side].variance;
        else
            variance += (double)other->weight *
                        (sort_key_counts_blocks(diff->request.key) ? 1 : (double)size) /
                        expm1((double)size / interval);
    }
    return whole_from(1.96 * sqrt(variance));
}

static void add_change(void *context, const struct place *before, const struct place *after)
{
    struct diff *diff = context;
    struct change change = {
        {before ? *before : (struct place){0}, after ? *after : (struct place){0}}, 0};
    int64_t amount = change_amount(&change);

    change.error = error_of(diff, &change);
    if (amount)
        vector_push(&diff->changes, change);
    else if (change.sides[SIDE_NEW].weight)
        vector_push(&diff->unchanged, change);
    if (amount > 0)
        diff->gained += (uint64_t)amount;
    else
        diff->lost -= (uint64_t)amount;
}

static struct place_run take_family(const place_list *places, size_t *next, uint32_t family)
{
    struct place_run run = {*next < places->count ? &places->items[*next] : NULL, 0};

    for (; *next < places->count && places->items[*next].family == family; (*next)++)
        run.count++;
    return run;
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;

    return ORDER(change_amount(b), change_amount(a))
               ?: compare_places(&a->sides[change_side(a)], &b->sides[change_side(b)]);
}

static bool has_unknown_build(const struct profile *known, const struct profile *other)
{
    struct interner builds = {0};
    bool found = false;

    VECTOR_FOR_EACH(frame, &known->frames)
        interner_string(&builds, frame->build_id);
    VECTOR_FOR_EACH(frame, &other->frames)
        found |= frame->build_id && interner_find(&builds, frame->build_id,
                                                  strlen(frame->build_id) + 1) == INTERNER_ABSENT;
    interner_free(&builds);
    return found;
}

struct diff *diff_create(const struct diff_request *request)
{
    struct diff *diff = memory_copy(&(struct diff){.request = *request}, sizeof(*diff));
    struct interner families = {0};
    place_list places[SIDE_COUNT];
    size_t next[SIDE_COUNT] = {0};

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        diff->foldings[side] = folding_create(request->profiles[side], request->folding);
        places[side] = gather(diff, side, &families);
    }
    for (uint32_t family = 0; family < interner_count(&families); family++)
        pair_places(take_family(&places[SIDE_OLD], &next[SIDE_OLD], family),
                    take_family(&places[SIDE_NEW], &next[SIDE_NEW], family),
                    request->grouping != GROUP_LINE, add_change, diff);
    vector_sort(&diff->changes, compare_changes);
    diff->rebuilt = has_unknown_build(request->profiles[SIDE_OLD], request->profiles[SIDE_NEW]) &&
                    has_unknown_build(request->profiles[SIDE_NEW], request->profiles[SIDE_OLD]);
    vector_free(&places[SIDE_OLD]);
    vector_free(&places[SIDE_NEW]);
    interner_free(&families);
    return diff;
}

void diff_destroy(struct diff *diff)
{
    if (!diff)
        return;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        folding_destroy(diff->foldings[side]);
        vector_free(&diff->sites[side]);
    }
    vector_free(&diff->changes);
    vector_free(&diff->unchanged);
    free(diff);
}

bool diff_is_blind(const struct diff *diff)
{
    for (enum side side = 0; diff->request.storage == STORAGE_MALLOC && side < SIDE_COUNT; side++) {
        const struct profile *profile = diff->request.profiles[side];

        if (profile->processes.count && !coverage_sees_heap(profile))
            return true;
    }
    return false;
}

diff_list diffs_beside_heap(const struct diff_request *request)
{
    static const enum storage storages[] = {STORAGE_MAPPED, STORAGE_SHARED};
    struct diff_request other = *request;
    diff_list list = {0};

    for (size_t i = 0; diff_covers_mappings(request) && i < ARRAY_LENGTH(storages); i++) {
        other.storage = storages[i];

        struct diff *diff = diff_create(&other);

        if (diff->changes.count)
            vector_push(&list, diff);
        else
            diff_destroy(diff);
    }
    return list;
}

void diff_list_free(diff_list *list)
{
    VECTOR_FOR_EACH(diff, list)
        diff_destroy(*diff);
    vector_free(list);
}

static enum outcome check_growth(const struct diff_request *request, uint64_t limit,
                                 string_list *reasons)
{
    const struct profile *before = request->profiles[SIDE_OLD];
    const struct profile *after = request->profiles[SIDE_NEW];
    const char *blind = conditions_blindness(before) ?: conditions_blindness(after);
    struct diff *diff = diff_create(&(struct diff_request){
        {before, after}, request->folding, SORT_LIVE, request->storage, GROUP_LINE});
    double gained = 0;
    double possible =
        (double)estimate_unseen_bytes(MAX(before->sample_interval, after->sample_interval));

    VECTOR_FOR_EACH(change, &diff->changes) {
        gained += fmax((double)change_amount(change) - (double)change->error, 0);
        possible += fmax((double)change_amount(change) + (double)change->error, 0);
    }
    diff_destroy(diff);
    if (!blind && gained <= (double)limit && possible > (double)limit)
        blind = "the limit is within the error of the samples";
    if (blind) {
        vector_push(reasons, string_format("--fail-on growth cannot be decided: %s", blind));
        return OUTCOME_UNDECIDED;
    }
    if (gained <= (double)limit)
        return OUTCOME_PASSED;
    vector_push(reasons, string_format("--fail-on growth holds: %s gained by the places that grew",
                                       format_size(whole_from(gained)).text));
    return OUTCOME_FAILED;
}

enum outcome diff_check(const struct diff_request *request, const struct conditions *conditions,
                        string_list *reasons)
{
    struct conditions others = *conditions;

    others.is_wanted[CONDITION_GROWTH] = false;

    enum outcome growth = conditions->is_wanted[CONDITION_GROWTH]
                              ? check_growth(request, conditions->limits[CONDITION_GROWTH], reasons)
                              : OUTCOME_PASSED;
    enum outcome rest =
        conditions_check(&others, request->profiles[SIDE_NEW], request->folding, reasons);
    bool lacks_chosen =
        request->profiles[SIDE_OLD]->lacks_chosen || request->profiles[SIDE_NEW]->lacks_chosen;

    return MAX(MAX(growth, rest), lacks_chosen ? OUTCOME_UNDECIDED : OUTCOME_PASSED);
}
