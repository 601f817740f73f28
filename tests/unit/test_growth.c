/* The growth rule, on invented programs that run for ten seconds. */
#include "base/clock.h"
#include "base/word_map.h"
#include "ledger/ledger.h"
#include "model/resident.h"
#include "unit.h"

enum {
    STEPS = 1000,
    STEP_MS = 10,
    BLOCK = 100,
};

static uint64_t age_ns;

/* `blocks_at` says how many blocks are live after each step. */
static struct growth run(uint64_t (*blocks_at)(uint64_t step), uint64_t steps)
{
    struct ledger_group group = {.limits = ledger_default_limits};
    struct ledger *ledger = ledger_create(&group, true, 0);
    struct event event = {.size = BLOCK, .stack = {1}};
    uint64_t live = 0;

    for (uint64_t step = 1; step <= steps; step++) {
        event.time_ns = step * STEP_MS * MILLISECOND_NS;
        for (uint64_t wanted = blocks_at(step); live != wanted;) {
            event.kind = live < wanted ? EVENT_ALLOCATED : EVENT_FREED;
            event.address = 128 * (live < wanted ? ++live : live--);
            ledger_apply(ledger, &event);
        }
        ledger_apply(ledger, &(struct event){EVENT_RESIDENT, .time_ns = event.time_ns});
    }

    struct ledger_summary summary = ledger_summarize(ledger, event.time_ns);
    struct growth growth =
        growth_judge(&summary.figures.clock, summary.sites.items[0].history, live * BLOCK, 0);
    age_ns = summary.sites.items[0].age_ns;
    ledger_summary_free(&summary);
    ledger_destroy(ledger);
    return growth;
}

#define SHAPE(name, blocks)                                                                        \
    static uint64_t name(uint64_t step)                                                            \
    {                                                                                              \
        return (blocks);                                                                           \
    }

SHAPE(leak, step)
SHAPE(slow_leak, 1 + step / 100)
SHAPE(leak_after_start_up, 2000 + step)
SHAPE(late_leak, step > 700 ? step - 700 : 0)
SHAPE(leak_under_load, step + word_hash(step) % 50)
SHAPE(start_up, step < 50 ? step * 20 : 1000)
SHAPE(filled_cache, step < 700 ? step : 700)
SHAPE(noisy_cache, 500 + word_hash(step) % 100)
SHAPE(sawtooth, 1 + step % 170)
SHAPE(one_late_step, step < 900 ? 10 : 1000)

TEST(what_keeps_rising_is_growing)
{
    assert_between(run(leak, STEPS).bytes_per_second, 9900, 10100);
    assert_between(age_ns / MILLISECOND_NS, 4900, 5100);
    assert_int_equal(run(leak, STEPS).gained_bytes, STEPS * BLOCK);
    assert_int_equal(run(slow_leak, STEPS).trend, TREND_GROWING);
    assert_int_equal(run(leak_after_start_up, STEPS).trend, TREND_GROWING);
    assert_int_equal(run(late_leak, STEPS).trend, TREND_GROWING);
    assert_int_equal(run(leak_under_load, STEPS).trend, TREND_GROWING);
}

TEST(what_has_levelled_off_is_steady)
{
    assert_int_equal(run(start_up, STEPS).trend, TREND_STEADY);
    assert_between(age_ns / MILLISECOND_NS, 9500, 10000);
    assert_int_equal(run(filled_cache, STEPS).trend, TREND_STEADY);
    assert_int_equal(run(one_late_step, STEPS).trend, TREND_STEADY);
    for (uint64_t steps = STEPS - 40; steps <= STEPS; steps++) {
        assert_int_equal(run(noisy_cache, steps).trend, TREND_STEADY);
        assert_int_equal(run(sawtooth, steps).trend, TREND_STEADY);
    }
}

TEST(a_brief_run_has_no_trend)
{
    assert_int_equal(run(leak, 10).trend, TREND_UNKNOWN);
}

TEST(the_timeline_of_looks_keeps_its_ends_and_a_spike)
{
    enum {
        LOOKS = 5000,
        SPIKE = 1234
    };
    resident_points points = {0};
    size_t spikes = 0;

    for (uint64_t i = 1; i <= LOOKS; i++) {
        uint64_t bytes = i == SPIKE ? 1 << 30 : (1 << 20) + 1000 * i + i * i % 977;

        resident_points_add(&points,
                            &(struct resident){.is_known = true, .time_ns = i, .total = bytes});
    }
    VECTOR_FOR_EACH(point, &points)
        spikes += point->time_ns == SPIKE;
    assert_int_equal(points.count, RESIDENT_MAX_POINTS);
    assert_int_equal(points.items[0].time_ns, 1);
    assert_int_equal(vector_last(&points)->time_ns, LOOKS);
    assert_int_equal(spikes, 1);
    vector_free(&points);
}

RUN_TESTS(cmocka_unit_test(the_timeline_of_looks_keeps_its_ends_and_a_spike),
          cmocka_unit_test(what_keeps_rising_is_growing),
          cmocka_unit_test(what_has_levelled_off_is_steady),
          cmocka_unit_test(a_brief_run_has_no_trend))
