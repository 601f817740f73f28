#include "ledger/annotations/ticks.h"

struct tick_count *ticks_count_for(struct ticks *ticks, uint32_t site_index)
{
    struct site *site = accounts_change_site(&ticks->journal->accounts, site_index);

    if (site->tick_index >= ticks->counts.count ||
        ticks->counts.items[site->tick_index].site != site_index) {
        site->tick_index = (uint32_t)ticks->counts.count;
        vector_push(&ticks->counts, (struct tick_count){.site = site_index});
    }
    return &ticks->counts.items[site->tick_index];
}

void ticks_transfer(struct ticks *ticks, const struct any_block *block, uint32_t to,
                    struct weight weight)
{
    if (block->id <= ticks->last_earlier_id)
        return;
    ticks_count_for(ticks, block->site)->allocations -= weight.blocks;
    ticks_count_for(ticks, to)->allocations += weight.blocks;
}

static void measure(struct ticks *ticks)
{
    struct tick_totals *totals = &ticks->journal->figures.ticks;
    struct tick_totals tick = {totals->ended, totals->ended, 0, 0};

    VECTOR_FOR_EACH(count, &ticks->counts) {
        struct tick_figures *figures =
            &accounts_change_site(&ticks->journal->accounts, count->site)->figures.in_ticks;

        figures->allocations += count->allocations;
        figures->frees += count->frees;
        tick.worst_allocations += count->allocations;
        tick.worst_frees += count->frees;
    }
    if (tick.worst_allocations <= totals->worst_allocations)
        return;
    *totals = tick;
    VECTOR_FOR_EACH(count, &ticks->counts) {
        struct site *site = accounts_change_site(&ticks->journal->accounts, count->site);

        site->worst_tick = tick.worst;
        site->figures.in_ticks.worst_allocations = count->allocations;
    }
}

void ticks_end(struct ticks *ticks)
{
    if (++ticks->journal->figures.ticks.ended > 1)
        measure(ticks);
    ticks->counts.count = 0;
    ticks->last_earlier_id = ticks->journal->last_id;
}

void ticks_free(struct ticks *ticks)
{
    vector_free(&ticks->counts);
}
