#include "analysis/workers.h"

#include <sys/param.h>

#include "analysis/grouping.h"
#include "base/whole.h"

/* What memtrace.h reports is by process, and has no merged form. */
static bool can_be_merged(const struct profile_process *process)
{
    return !process->facts.from_start && process->facts.parent_pid > 1 &&
           process->facts.allocators.count && process->facts.ending != ENDING_EXEC &&
           !process->pools.count && !process->scopes.count && !process->adaptations.count &&
           !process->figures.ticks.ended;
}

process_order workers_take(process_order *order, bool may_merge)
{
    const struct profile_process *first = order->items[0];
    process_order workers = {0};
    size_t kept = 0;

    VECTOR_FOR_EACH(each, order) {
        const struct process_facts *facts = &(*each)->facts;

        if (*each == first || (may_merge && can_be_merged(first) && can_be_merged(*each) &&
                               facts->parent_pid == first->facts.parent_pid &&
                               strcmp(facts->comm, first->facts.comm) == 0))
            vector_push(&workers, *each);
        else
            order->items[kept++] = *each;
    }
    order->count = kept;
    return workers;
}

/* The site's history at the moments of the merged process's samples. */
static const struct growth_history *resample(const struct profile_process *merged,
                                             const struct profile_process *own,
                                             const struct profile_site *site, struct arena *arena)
{
    const struct growth_clock *clock = &own->figures.clock;
    struct growth_history history = {0};

    for (uint32_t i = 0; i < merged->figures.clock.count; i++) {
        uint64_t time_ns = merged->facts.start_ns + i * merged->figures.clock.interval_ns;
        uint64_t sample = (time_ns - own->facts.start_ns) / MAX(clock->interval_ns, 1);

        if (time_ns >= own->facts.start_ns)
            history.live_bytes[i] = sample < clock->count ? site->history->live_bytes[sample]
                                                          : site->figures.tally.live_bytes;
    }
    return arena_copy(arena, &history, sizeof(history));
}

static const struct profile_holder *move_holder(const struct profile_holder *holder,
                                                uint32_t first_site, struct arena *arena)
{
    struct profile_holder *copy = arena_copy(arena, holder, sizeof(*holder));
    uint32_t *sites = arena_allocate(arena, holder->site_count * sizeof(*sites));

    for (size_t i = 0; i < holder->site_count; i++)
        sites[i] = holder->sites[i] + first_site;
    copy->sites = sites;
    return copy;
}

static struct settled_growth share_of_verdict(const struct site_group *line,
                                              const struct profile_site *site)
{
    double share =
        (double)site->figures.tally.live_bytes / (double)MAX(line->figures.tally.live_bytes, 1);

    if (site->settled.cause || line->growth.trend == TREND_UNKNOWN)
        return site->settled;
    return (struct settled_growth){CAUSE_RISES,
                                   whole_from((double)line->growth.gained_bytes * share),
                                   whole_from((double)line->growth.bytes_per_second * share)};
}

static void add_worker(struct profile_process *merged, const struct profile_process *worker,
                       const struct ranking *lines, struct arena *arena)
{
    uint32_t first_site = (uint32_t)merged->sites.count;

    VECTOR_FOR_EACH(site, &worker->sites) {
        uint32_t line = lines->site_groups[site - worker->sites.items];
        struct profile_site copy = *site;

        copy.history = site->history ? resample(merged, worker, site, arena) : NULL;
        copy.holder = site->holder ? move_holder(site->holder, first_site, arena) : NULL;
        if (line != NO_GROUP)
            copy.settled = share_of_verdict(&lines->groups.items[line], site);
        vector_push(&merged->sites, copy);
    }
    VECTOR_FOR_EACH(holding, &worker->holdings)
        vector_push(&merged->holdings,
                    (struct profile_holding){holding->holder + first_site,
                                             holding->held + first_site, holding->amount});
    merged->scanned |= worker->scanned;
}

struct profile_process workers_merge(struct folding *folding, const struct profile *profile,
                                     const process_order *workers, struct arena *arena)
{
    struct profile_process merged = {.facts = process_facts_copy(&workers->items[0]->facts)};
    struct named_totals objects = {.name = OBJECTS_POOL};

    VECTOR_FOR_EACH(worker, workers) {
        struct totals own = profile_process_objects(*worker);

        process_figures_add(&merged.figures, &(*worker)->figures);
        totals_merge(&objects.totals, &own);
        merged.facts.has_objects |= (*worker)->facts.has_objects;
    }
    vector_push(&merged.pools, objects);
    merged.figures.clock = workers->items[0]->figures.clock;
    VECTOR_FOR_EACH(worker, workers) {
        struct ranking lines =
            ranking_create(folding, &(struct ranking_request){profile, *worker, STORAGE_OWN,
                                                              SORT_EVERY, GROUP_LINE});

        add_worker(&merged, *worker, &lines, arena);
        ranking_free(&lines);
    }
    return merged;
}
