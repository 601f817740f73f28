#include "ledger/history.h"

#include <sys/param.h>

#include "base/whole.h"

enum {
    FIRST_SAMPLE_INTERVAL_NS = 8000000
};

struct history history_create(uint64_t start_ns)
{
    return (struct history){.clock.interval_ns = FIRST_SAMPLE_INTERVAL_NS,
                            .start_ns = start_ns,
                            .next_sample_ns = start_ns};
}

static void double_interval(struct history *history)
{
    growth_halve(history->id_marks);
    history->clock.count /= 2;
    history->clock.interval_ns *= 2;
}

void history_advance(struct history *history, struct journal *journal, uint64_t time_ns)
{
    struct growth_clock *clock = &history->clock;

    while (time_ns >= history->next_sample_ns) {
        if (clock->count == GROWTH_SAMPLES)
            double_interval(history);
        history->id_marks[clock->count++] = journal->last_id;
        accounts_take_sample(&journal->accounts);
        history->next_sample_ns = history->start_ns + clock->count * clock->interval_ns;
    }
}

void history_stop(struct history *history, struct journal *journal, uint64_t time_ns)
{
    history_advance(history, journal, time_ns);
    history->next_sample_ns = UINT64_MAX;
    history->is_stopped = true;
}

static uint64_t elapsed_at(const struct history *history, uint64_t time_ns)
{
    return time_ns > history->start_ns ? time_ns - history->start_ns : 0;
}

void history_settle(struct history *history, struct journal *journal, uint64_t end_ns)
{
    struct growth_clock lifetime = {.elapsed_ns = elapsed_at(history, end_ns)};

    if (growth_judge(&lifetime, NULL, 0, 0).trend != TREND_UNKNOWN)
        return;
    history->is_gone = true;
    accounts_drop_histories(&journal->accounts);
}

struct growth_clock history_clock_at(const struct history *history, uint64_t time_ns)
{
    struct growth_clock clock = history->clock;
    uint64_t last_sample_ns = clock.count ? (clock.count - 1) * clock.interval_ns : 0;

    clock.elapsed_ns = MAX(elapsed_at(history, time_ns), last_sample_ns);
    if (history->is_gone)
        clock.count = 0;
    return clock;
}

/* Blocks carry no time, but their ids count up, and each sample notes how far they had come. */
uint64_t history_age_ns(const struct history *history, const struct journal *journal,
                        const struct site *site, uint64_t elapsed_ns)
{
    const struct growth_clock *clock = &history->clock;
    const uint64_t *marks = history->id_marks;
    uint32_t before = 0;

    if (storage_is_mapping(site->storage) || !site->figures.tally.live_blocks)
        return 0;

    uint64_t id = (uint64_t)(site->id_sum / site->figures.tally.live_blocks);
    if (!clock->count || id <= marks[0])
        return elapsed_ns;
    while (before + 1 < clock->count && marks[before + 1] < id)
        before++;

    bool is_last = before + 1 == clock->count;
    uint64_t start_ns = before * clock->interval_ns;
    uint64_t span_ns = is_last ? elapsed_ns - start_ns : clock->interval_ns;
    uint64_t ids = (is_last ? journal->last_id : marks[before + 1]) - marks[before];
    double share = ((double)(id - marks[before]) - 0.5) / (double)ids;
    return elapsed_ns - start_ns - whole_from((double)span_ns * share);
}
