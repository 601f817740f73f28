#include "analysis/grouping.h"

#include <sys/param.h>

#include "analysis/python_code.h"
#include "base/whole.h"
#include "base/word_map.h"

const char *const sort_key_names[SORT_KEY_COUNT] = {
    [SORT_LIVE] = "live",     [SORT_PEAK] = "peak",           [SORT_ALLOCATED] = "allocated",
    [SORT_COUNT] = "count",   [SORT_TEMPORARY] = "temporary", [SORT_LOST] = "lost",
    [SORT_GROWTH] = "growth",
};

const char *const grouping_names[GROUPING_COUNT] = {
    "line", "function", "module", "stack", "callers", "pool", "scope", "origin", "type", "storage"};

uint64_t sort_weight(const struct profile_site *site, enum sort_key key)
{
    const struct site_figures *figures = &site->figures;

    switch (key) {
    case SORT_LOST:
        return site->scan.amounts[REACH_LOST].bytes + site->holds.bytes;
    case SORT_GROWTH:
        return site->suppressed ? 0 : figures->tally.live_bytes;
    case SORT_GROWING:
    case SORT_STEADY:
    case SORT_UNDECIDED:
        return figures->tally.live_bytes - scan_leaked_bytes(&site->scan) -
               site->scan.amounts[REACH_SUPPRESSED].bytes;
    case SORT_PEAK:
        return figures->bytes_at_peak;
    case SORT_ALLOCATED:
        return figures->tally.allocated_bytes;
    case SORT_COUNT:
        return figures->tally.allocations;
    case SORT_TEMPORARY:
        return figures->temporary;
    case SORT_EVERY:
        return figures->tally.live_bytes + 1;
    case SORT_PINNED:
        return site->residence.pinned_bytes;
    case SORT_LOST_MAPPINGS:
        return site->residence.lost_mapped_bytes;
    case SORT_POSSIBLE:
        return site->scan.amounts[REACH_POSSIBLE].bytes;
    case SORT_IN_TICKS:
        return figures->in_ticks.allocations + figures->in_ticks.frees;
    default:
        return figures->tally.live_bytes;
    }
}

static struct group_key key_of(struct folding *folding, const struct ranking_request *request,
                               const struct profile_stack *stack, size_t depth)
{
    if (!stack->depth)
        return (struct group_key){0};

    const struct profile_frame *frame = profile_frame_at(request->profile, stack, depth);
    const char *name = folding_name(folding, stack->frames[depth]);
    if (request->grouping == GROUP_MODULE)
        return (struct group_key){.file_or_module = frame->module};
    if (request->grouping == GROUP_FUNCTION && name)
        return (struct group_key){name, .file_or_module = frame->file ?: frame->module};
    /* A generated function has another address each time that it is compiled. */
    if ((frame->file && frame->line) || (name && frame->kind == FRAME_GENERATED))
        return (struct group_key){name, frame->file, .line_or_offset = frame->line};
    return (struct group_key){name, frame->module, .line_or_offset = frame->offset};
}

struct group_key grouping_line_of(struct folding *folding, const struct profile *profile,
                                  const struct profile_stack *stack)
{
    return key_of(folding, &(struct ranking_request){.profile = profile, .grouping = GROUP_LINE},
                  stack, folding_blame(folding, stack));
}

static struct group_key key_of_label(struct folding *folding, enum grouping grouping,
                                     const struct profile_site *site)
{
    static const char *const missing[LABEL_COUNT] = {"[no pool]", "[no scope]", "[no origin]",
                                                     "[no type]"};
    size_t label = grouping - GROUP_POOL;

    if (grouping == GROUP_STORAGE)
        return (struct group_key){.name = storage_names[site->storage]};
    return (struct group_key){.name =
                                  folding_keep(folding, site->labels.of[label]) ?: missing[label]};
}

/* The three classes of pools share an entry for a label. */
static struct group_key key_of_site(struct folding *folding, const struct ranking_request *request,
                                    const struct profile_site *site, size_t depth)
{
    bool by_label = grouping_is_by_label(request->grouping);
    struct group_key key = by_label ? key_of_label(folding, request->grouping, site)
                                    : key_of(folding, request, &site->stack, depth);

    key.variant =
        (by_label && storage_is_pool(site->storage) ? STORAGE_POOLED : site->storage) * 2 +
        site->suppressed;
    key.pool = by_label ? NULL : folding_keep(folding, site->labels.of[LABEL_POOL]);
    return key;
}

static int compare_groups(const void *left, const void *right)
{
    const struct site_group *a = left;
    const struct site_group *b = right;

    return ORDER(b->rank, a->rank) ?: ORDER(b->weight, a->weight) ?: ORDER(a->heaviest, b->heaviest);
}

/* A line that grows is shown with the stack that makes it grow, which need not be its largest. */
static bool outweighs(const struct profile_site *site, const struct profile_site *other,
                      const struct ranking_request *request)
{
    uint64_t weight = sort_weight(site, request->key);
    uint64_t other_weight = sort_weight(other, request->key);
    int by_rate = 0;

    if (weight && other_weight && sort_key_is_of_growth(request->key))
        by_rate = ORDER(profile_site_rate(request->process, site),
                        profile_site_rate(request->process, other));
    return (by_rate ?: ORDER(weight, other_weight)) > 0;
}

static void add_site(struct site_group *group, const struct profile_site *site, size_t depth,
                     const struct ranking_request *request)
{
    uint64_t weight = sort_weight(site, request->key);
    uint64_t blocks = site->figures.tally.live_blocks;

    site_figures_add(&group->figures, &site->figures);
    scan_figures_add(&group->scan, &site->scan);
    amount_add(&group->holds, site->holds);
    site_residence_add(&group->residence, &site->residence);
    group->cause = MAX(group->cause, site->settled.cause);
    for (size_t i = 0; site->history && i < GROWTH_SAMPLES; i++)
        group->history.live_bytes[i] += site->history->live_bytes[i];
    if (blocks) {
        double share = (double)blocks / (double)group->figures.tally.live_blocks;

        group->age_ns =
            whole_from((double)group->age_ns * (1 - share) + (double)site->age_ns * share);
    }
    for (size_t i = 0; weight && group->weight && i < LABEL_COUNT; i++)
        group->mixed_labels |= (unsigned)(site->labels.of[i] != group->heaviest->labels.of[i]) << i;
    group->weight += weight;
    group->paths += weight > 0;
    group->reusable_bytes += python_code_may_reuse(site) ? site->figures.tally.live_bytes : 0;

    bool is_heaviest = !group->heaviest || outweighs(site, group->heaviest, request);
    if (is_heaviest) {
        group->heaviest = site;
        group->blamed_depth = depth;
    }
    if (site->holder && (is_heaviest || !group->holder))
        group->holder = site->holder;
}

bool site_group_is_hollow(const struct site_group *group)
{
    enum {
        NOTABLE_BYTES = 1 << 20
    };

    return group->residence.untouched_bytes > MAX(site_group_resident(group), NOTABLE_BYTES);
}

/* The history of a group with a settled site says nothing, so its sites' own verdicts are added. */
static void add_settled_growth(struct ranking *ranking, const struct profile_process *process)
{
    VECTOR_FOR_EACH(site, &process->sites) {
        uint32_t index = ranking->site_groups[site - process->sites.items];
        struct site_group *group = index == NO_GROUP ? NULL : &ranking->groups.items[index];

        if (!group || !group->cause)
            continue;

        struct growth growth = profile_site_growth(process, site);

        group->growth.gained_bytes += growth.gained_bytes;
        group->growth.bytes_per_second += growth.bytes_per_second;
        group->growth.trend = group->growth.gained_bytes ? TREND_GROWING : TREND_STEADY;
    }
}

static bool frees_most(const struct site_group *group)
{
    return group->figures.tally.live_bytes < group->figures.tally.allocated_bytes / 2;
}

static void judge_group(struct site_group *group, const struct ranking_request *request)
{
    const struct growth_clock *clock = &request->process->figures.clock;
    enum sort_key key = request->key;

    if (!group->cause)
        group->growth = growth_judge(clock, &group->history, group->figures.tally.live_bytes,
                                     group->figures.variances.live_bytes);
    /*
     * Where lost blocks explain the growth, the others are not growing. An earlier scan cannot tell
     * that, since it has not seen the blocks that came after it.
     */
    if (group->growth.trend == TREND_GROWING && (key == SORT_GROWING || key == SORT_STEADY) &&
        (group->heaviest->suppressed ||
         (request->process->scanned &&
          scan_leaked_bytes(&group->scan) > group->growth.gained_bytes / 2)))
        group->growth = (struct growth){.trend = TREND_STEADY};

    /* An exact trace that is too brief for a trend says so once, and lists its sites as steady. */
    enum sort_key list = group->growth.trend == TREND_GROWING ? SORT_GROWING
                         : group->growth.trend == TREND_UNKNOWN && request->profile->sample_interval
                             ? SORT_UNDECIDED
                             : SORT_STEADY;
    if (key == SORT_GROWTH && group->weight)
        group->weight = group->growth.gained_bytes;
    else if (key >= SORT_GROWING && key <= SORT_UNDECIDED && key != list)
        group->weight = 0;
    else if (key == SORT_GROWING && group->cause > CAUSE_RISES)
        group->weight = MIN(group->weight, group->growth.gained_bytes);

    bool ranks_resident =
        key == SORT_STEADY || (key == SORT_LIVE && storage_is_mapping(request->storage));

    group->rank = ranks_resident && group->weight && site_group_is_hollow(group)
                      ? MIN(group->weight, site_group_resident(group) + 1)
                      : group->weight;
    /* A line that is sure to grow comes before one that may only feed it. */
    group->is_blame_in_doubt = (sort_key_is_of_growth(key) || key == SORT_UNDECIDED) &&
                               group->reusable_bytes > group->figures.tally.live_bytes / 2;
    if (group->is_blame_in_doubt)
        group->rank /= frees_most(group) ? 16 : 2;
}

static bool matters(const struct profile_site *site, const struct ranking_request *request)
{
    bool is_about_live = request->key == SORT_LIVE || request->key >= SORT_LOST;
    bool has_sums = request->key == SORT_TEMPORARY; /* shows the allocations of its other sites */

    return site_is_among(site, request->storage) &&
           (sort_weight(site, request->key) || has_sums || (is_about_live && site->history));
}

static void put_in_order(struct ranking *ranking, size_t site_count)
{
    AUTO_FREE uint32_t *places = memory_zeroed(ranking->groups.count, sizeof(*places));

    vector_sort(&ranking->groups, compare_groups);
    VECTOR_FOR_EACH(group, &ranking->groups)
        places[group->arrival] =
            group->weight ? (uint32_t)(group - ranking->groups.items) : NO_GROUP;
    for (size_t i = 0; i < site_count; i++) {
        if (ranking->site_groups[i] != NO_GROUP)
            ranking->site_groups[i] = places[ranking->site_groups[i]];
    }
    while (ranking->groups.count && !vector_last(&ranking->groups)->weight)
        ranking->groups.count--;
}

struct ranking ranking_create(struct folding *folding, const struct ranking_request *request)
{
    const struct profile_process *process = request->process;
    struct ranking ranking = {.site_groups =
                                  memory_resize(NULL, process->sites.count, sizeof(uint32_t))};
    struct interner keys = {0};

    VECTOR_FOR_EACH(site, &process->sites) {
        ranking.site_groups[site - process->sites.items] = NO_GROUP;
        if (!matters(site, request))
            continue;

        size_t depth = folding_blame(folding, &site->stack);
        struct group_key key = key_of_site(folding, request, site, depth);

        size_t index = request->grouping == GROUP_STACK ? ranking.groups.count
                                                        : interner_add(&keys, &key, sizeof(key));
        if (index >= ranking.groups.count)
            vector_push(&ranking.groups,
                        (struct site_group){.key = key, .arrival = (uint32_t)index});
        ranking.site_groups[site - process->sites.items] = (uint32_t)index;
        add_site(&ranking.groups.items[index], site, depth, request);
    }
    interner_free(&keys);

    add_settled_growth(&ranking, process);
    VECTOR_FOR_EACH(group, &ranking.groups)
        judge_group(group, request);
    put_in_order(&ranking, process->sites.count);
    ranking.total_weight = ranking_remainder(&ranking, 0);
    return ranking;
}

const char *ranking_commonest_type(const struct ranking *ranking,
                                   const struct profile_process *process,
                                   const struct site_group *group, uint64_t *blocks)
{
    struct type_count {
        uint64_t name;
        uint64_t blocks;
    };
    WORD_MAP(struct type_count) counts = {0};
    const char *commonest = NULL;

    *blocks = 0;
    VECTOR_FOR_EACH(site, &process->sites) {
        const char *type = site->labels.of[LABEL_TYPE];

        if (!type ||
            ranking->site_groups[site - process->sites.items] != group - ranking->groups.items)
            continue;

        struct type_count *count = word_map_obtain(&counts, (uintptr_t)type);
        count->blocks += site->figures.tally.live_blocks;
        if (!commonest || count->blocks > *blocks) {
            commonest = type;
            *blocks = count->blocks;
        }
    }
    word_map_free(&counts);
    return commonest;
}

uint64_t ranking_remainder(const struct ranking *ranking, size_t first)
{
    uint64_t weight = 0;

    for (size_t i = first; i < ranking->groups.count; i++)
        weight += ranking->groups.items[i].weight;
    return weight;
}

void ranking_free(struct ranking *ranking)
{
    vector_free(&ranking->groups);
    free(ranking->site_groups);
    ranking->site_groups = NULL;
}

uint64_t *site_weights(struct folding *folding, const struct ranking_request *request)
{
    const struct profile_process *process = request->process;
    uint64_t *weights = memory_zeroed(process->sites.count, sizeof(*weights));
    bool by_growth = request->key == SORT_GROWTH;
    struct ranking growing = by_growth ? ranking_create(folding, request) : (struct ranking){0};

    for (size_t i = 0; i < process->sites.count; i++) {
        const struct profile_site *site = &process->sites.items[i];
        uint64_t before = by_growth && site->history ? site->history->live_bytes[0] : 0;
        uint64_t weight = sort_weight(site, request->key);

        if (matters(site, request) && weight > before &&
            (!by_growth || growing.site_groups[i] != NO_GROUP))
            weights[i] =
                by_growth && site->settled.cause ? site->settled.gained_bytes : weight - before;
    }
    ranking_free(&growing);
    return weights;
}

double sort_variance(const struct site_figures *figures, enum sort_key key)
{
    const struct variances *variances = &figures->variances;

    if (key >= SORT_PINNED)
        return 0;
    if (key == SORT_TEMPORARY && figures->tally.allocations)
        return variances->allocations * (double)figures->temporary /
               (double)figures->tally.allocations;
    if (key == SORT_COUNT || key == SORT_ALLOCATED)
        return key == SORT_COUNT ? variances->allocations : variances->allocated_bytes;
    return key == SORT_PEAK ? variances->bytes_at_peak : variances->live_bytes;
}
