#include "analysis/grouping.h"

const char *const sort_key_names[SORT_KEY_COUNT] = {
    [SORT_LIVE] = "live",   [SORT_PEAK] = "peak",           [SORT_ALLOCATED] = "allocated",
    [SORT_COUNT] = "count", [SORT_TEMPORARY] = "temporary",
};

uint64_t sort_weight(const struct site_figures *figures, enum sort_key key)
{
    switch (key) {
    case SORT_PEAK:
        return figures->bytes_at_peak;
    case SORT_ALLOCATED:
        return figures->tally.allocated_bytes;
    case SORT_COUNT:
        return figures->tally.allocations;
    case SORT_TEMPORARY:
        return figures->temporary;
    default:
        return figures->tally.live_bytes;
    }
}

/* A line of source, or where there is none, a place in a module. */
struct group_key {
    const char *name;
    const char *file_or_module;
    uint64_t line_or_offset;
};

static struct group_key key_of(struct folding *folding, const struct profile *profile,
                               const struct profile_stack *stack, size_t depth)
{
    if (!stack->depth)
        return (struct group_key){0};

    const struct profile_frame *frame = profile_frame_at(profile, stack, depth);
    const char *name = folding_name(folding, stack->frames[depth]);
    if (frame->file && frame->line)
        return (struct group_key){name, frame->file, frame->line};
    return (struct group_key){name, frame->module, frame->offset};
}

static int compare_groups(const void *left, const void *right)
{
    const struct site_group *a = left;
    const struct site_group *b = right;

    return ORDER(b->weight, a->weight) ?: ORDER(a->heaviest, b->heaviest);
}

static void add_site(struct site_group *group, const struct profile_site *site, size_t depth,
                     enum sort_key key)
{
    uint64_t weight = sort_weight(&site->figures, key);

    site_figures_add(&group->figures, &site->figures);
    group->weight += weight;
    group->paths += weight > 0;
    if (!group->heaviest || weight > sort_weight(&group->heaviest->figures, key)) {
        group->heaviest = site;
        group->blamed_depth = depth;
    }
}

struct ranking ranking_create(struct folding *folding, const struct ranking_request *request)
{
    struct ranking ranking = {0};
    struct interner keys = {0};

    VECTOR_FOR_EACH(site, &request->process->sites) {
        if (site->storage != request->storage)
            continue;

        size_t depth = folding_blame(folding, &site->stack);
        struct group_key key = key_of(folding, request->profile, &site->stack, depth);
        size_t index =
            request->each_site ? ranking.groups.count : interner_add(&keys, &key, sizeof(key));
        if (index >= ranking.groups.count)
            vector_push(&ranking.groups, (struct site_group){0});
        add_site(&ranking.groups.items[index], site, depth, request->key);
    }
    interner_free(&keys);

    vector_sort(&ranking.groups, compare_groups);
    while (ranking.groups.count && !vector_last(&ranking.groups)->weight)
        ranking.groups.count--;
    ranking.total_weight = ranking_remainder(&ranking, 0);
    return ranking;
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
}
