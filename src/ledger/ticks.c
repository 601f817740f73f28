/* Counts per tick. The first tick holds the start-up or began unseen, so it is left out. */
#include "ledger/annotations.h"

struct tick_count *ticks_count_for(struct ledger *ledger, uint32_t index)
{
    struct annotations *annotations = ledger->annotations;
    struct site *site = accounts_change_site(&ledger->accounts, index);

    if (site->tick_index >= annotations->tick_counts.count ||
        annotations->tick_counts.items[site->tick_index].site != index) {
        site->tick_index = (uint32_t)annotations->tick_counts.count;
        vector_push(&annotations->tick_counts, (struct tick_count){.site = index});
    }
    return &annotations->tick_counts.items[site->tick_index];
}

static void measure(struct ledger *ledger)
{
    struct tick_totals tick = {ledger->figures.ticks.ended, ledger->figures.ticks.ended, 0, 0};

    VECTOR_FOR_EACH(count, &ledger->annotations->tick_counts) {
        struct tick_figures *figures =
            &accounts_change_site(&ledger->accounts, count->site)->figures.in_ticks;

        figures->allocations += count->allocations;
        figures->frees += count->frees;
        tick.worst_allocations += count->allocations;
        tick.worst_frees += count->frees;
    }
    if (tick.worst_allocations <= ledger->figures.ticks.worst_allocations)
        return;
    ledger->figures.ticks = tick;
    VECTOR_FOR_EACH(count, &ledger->annotations->tick_counts) {
        struct site *site = accounts_change_site(&ledger->accounts, count->site);

        site->worst_tick = tick.worst;
        site->figures.in_ticks.worst_allocations = count->allocations;
    }
}

void ticks_end(struct ledger *ledger)
{
    if (++ledger->figures.ticks.ended > 1)
        measure(ledger);
    ledger->annotations->tick_counts.count = 0;
    ledger->annotations->last_tick_id = ledger->last_id;
}
