/* Keeps the clock by which sites are sampled, and estimates the age of blocks. */
#include "ledger/state.h"

static void take_sample(struct ledger *ledger)
{
    ledger->id_marks[ledger->figures.clock.count++] = ledger->last_id;
    accounts_take_sample(&ledger->accounts);
}

static void double_interval(struct ledger *ledger)
{
    growth_halve(ledger->id_marks);
    ledger->figures.clock.count /= 2;
    ledger->figures.clock.interval_ns *= 2;
}

void history_advance(struct ledger *ledger, uint64_t time_ns)
{
    while (time_ns >= ledger->next_sample_ns) {
        if (ledger->figures.clock.count == GROWTH_SAMPLES)
            double_interval(ledger);
        take_sample(ledger);
        ledger->next_sample_ns =
            ledger->start_ns + ledger->figures.clock.count * ledger->figures.clock.interval_ns;
    }
}

void history_settle(struct ledger *ledger)
{
    uint64_t elapsed_ns = ledger->end_ns > ledger->start_ns ? ledger->end_ns - ledger->start_ns : 0;

    if (growth_judge(&(struct growth_clock){.elapsed_ns = elapsed_ns}, NULL, 0, 0).trend !=
        TREND_UNKNOWN)
        return;
    ledger->history_is_gone = true;
    accounts_drop_histories(&ledger->accounts);
}

/* Blocks carry no time, but their ids count up, and each sample notes how far they had come. */
uint64_t history_age_ns(const struct ledger *ledger, const struct site *site, uint64_t elapsed_ns)
{
    const struct growth_clock *clock = &ledger->figures.clock;
    const uint64_t *marks = ledger->id_marks;
    uint32_t before = 0;

    if (site->storage == STORAGE_MAPPED || !site->figures.tally.live_blocks)
        return 0;

    uint64_t id = (uint64_t)(site->id_sum / site->figures.tally.live_blocks);
    if (!clock->count || id <= marks[0])
        return elapsed_ns;
    while (before + 1 < clock->count && marks[before + 1] < id)
        before++;

    bool is_last = before + 1 == clock->count;
    uint64_t start_ns = before * clock->interval_ns;
    uint64_t span_ns = is_last ? elapsed_ns - start_ns : clock->interval_ns;
    uint64_t ids = (is_last ? ledger->last_id : marks[before + 1]) - marks[before];
    double share = ((double)(id - marks[before]) - 0.5) / (double)ids;
    return elapsed_ns - start_ns - (uint64_t)((double)span_ns * share);
}
