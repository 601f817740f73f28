#include <math.h>

#include "base/clock.h"
#include "ledger/ledger.h"
#include "model/estimate.h"
#include "model/growth.h"
#include "unit.h"
#include "wire/sampling.h"

enum {
    INTERVAL = 512 << 10,
    RUNS = 4000,
};

TEST(the_integer_logarithm_is_close)
{
    for (uint64_t number = 1; number <= UINT32_MAX; number += number / 100 + 1) {
        double found = (double)sampling_negative_log(number) / (1 << SAMPLING_FRACTION_BITS);

        assert_true(fabs(found + log((double)number * 0x1p-32)) < 1e-6);
    }
}

struct sum {
    uint64_t blocks;
    uint64_t bytes;
    double variance;
};

/* Skips from sample to sample, as `count` calls of sampler_skip would. */
static struct sum estimate(uint64_t seed, uint64_t size, uint64_t count)
{
    const struct sampling sampling = {INTERVAL, sampling_mix(~seed)};
    struct sampler sampler;
    struct sum sum = {0};

    sampler_start(&sampler, seed, 1, INTERVAL);
    for (uint64_t id = 1;; id++) {
        uint64_t passed = (sampler.left - 1) / size;

        if (passed >= count)
            return sum;
        assert_true(!passed || sampler_skip(&sampler, passed * size));
        assert_false(sampler_skip(&sampler, size));
        count -= passed + 1;
        sampler_draw(&sampler);

        struct weight weight = estimate_weight(&sampling, size, id);
        sum = (struct sum){sum.blocks + weight.blocks, sum.bytes + weight.bytes,
                           sum.variance + weight.byte_variance};
    }
}

TEST(estimates_are_unbiased_and_their_bounds_hold)
{
    static const uint64_t cases[][2] = {
        {16, 1 << 20}, {16, 1 << 18}, {4096, 4096}, {INTERVAL, 40}, {4 << 20, 4}};

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        uint64_t count = cases[i][1];
        uint64_t truth = cases[i][0] * count;
        double blocks = 0;
        double bytes = 0;
        uint64_t held = 0;

        for (uint64_t seed = 1; seed <= RUNS; seed++) {
            struct sum sum = estimate(sampling_mix(seed), cases[i][0], count);
            struct bounds bounds = estimate_bounds(sum.bytes, sum.variance);

            blocks += (double)sum.blocks / RUNS;
            bytes += (double)sum.bytes / RUNS;
            held += bounds.low <= truth && truth <= bounds.high;
        }
        assert_true(fabs(blocks / (double)count - 1) < 0.02 &&
                    fabs(bytes / (double)truth - 1) < 0.02);
        /* A block that is nearly always sampled has nearly no error. */
        assert_between(held, RUNS * 93 / 100, cases[i][0] > INTERVAL ? RUNS : RUNS * 98 / 100);
    }
}

/* A dump or a stream may claim any figure. */
TEST(an_estimate_of_any_size_lies_between_its_bounds)
{
    static const double variances[] = {0, 1, 1e12, 0x1p104, INFINITY};

    for (int bits = 1; bits <= 64; bits++) {
        for (size_t i = 0; i < ARRAY_LENGTH(variances); i++) {
            uint64_t claimed = UINT64_MAX >> (64 - bits);
            struct bounds bounds = estimate_bounds(claimed, variances[i]);

            assert_true(bounds.low <= claimed && claimed <= bounds.high);
        }
    }
}

/* Of a site whose samples are all new each time, or that never frees. */
static enum trend judge(uint64_t seed, uint64_t samples, bool leaks)
{
    const struct growth_clock clock = {SECOND_NS, GROWTH_SAMPLES * SECOND_NS, GROWTH_SAMPLES};
    uint64_t blocks = samples * (INTERVAL / 64) / (leaks ? GROWTH_SAMPLES : 1);
    struct growth_history history = {0};
    struct sum sum = {0};

    for (uint64_t sample = 0; sample < GROWTH_SAMPLES; sample++) {
        struct sum fresh = estimate(sampling_mix(seed * 100 + sample), 64, blocks);

        history.live_bytes[sample] = sum.bytes;
        sum.bytes = fresh.bytes + (leaks ? sum.bytes : 0);
        sum.variance = fresh.variance + (leaks ? sum.variance : 0);
    }
    return sum.bytes ? growth_judge(&clock, &history, sum.bytes, sum.variance).trend
                     : TREND_UNKNOWN;
}

TEST(chance_is_not_taken_for_a_trend)
{
    for (uint64_t samples = 2; samples <= 200; samples *= 10) {
        uint64_t caches[3] = {0};
        uint64_t leaks[3] = {0};

        for (uint64_t seed = 1; seed <= 300; seed++) {
            caches[judge(seed, samples, false)]++;
            leaks[judge(seed, samples, true)]++;
        }
        assert_between(caches[TREND_GROWING] + leaks[TREND_STEADY], 0, 3);
        if (samples == 200)
            assert_between(caches[TREND_STEADY] + leaks[TREND_GROWING], 594, 600);
    }
}

/* Gives the ledger the samples of 64 MiB in blocks of 256 bytes, whose addresses count from 1. */
static void sample_into(struct ledger *ledger, uint64_t interval, uint64_t *addresses)
{
    struct sampler sampler;

    sampler_start(&sampler, interval + *addresses, 1, interval);
    for (int i = 0; i < 1 << 18; i++) {
        if (sampler_skip(&sampler, 256))
            continue;
        sampler_draw(&sampler);
        ledger_apply(ledger,
                     &(struct event){EVENT_ALLOCATED, .tid = 1, .address = ++*addresses << 8,
                                     .size = 256, .sample_interval = interval});
    }
}

static uint64_t live_bytes_of(const struct ledger *ledger)
{
    struct ledger_summary summary = ledger_summarize(ledger, 0);
    uint64_t bytes = summary.figures.totals[STORAGE_MALLOC].tally.live_bytes;

    ledger_summary_free(&summary);
    return bytes;
}

TEST(samples_of_several_intervals_add_up_and_are_taken_away_whole)
{
    static const uint64_t intervals[] = {4096, 1024, 16384, 4096};
    struct ledger_group group = {ledger_default_limits, .sampling = {4096, 7}};
    struct ledger *ledger = ledger_create(&group, false, 0);
    uint64_t addresses = 0;

    for (uint64_t i = 0, before = 0; i < ARRAY_LENGTH(intervals); i++) {
        sample_into(ledger, intervals[i], &addresses);
        assert_between(live_bytes_of(ledger) - before, 60 << 20, 68 << 20);
        before = live_bytes_of(ledger);
    }
    assert_int_equal(group.widest_interval, 16384);

    struct ledger *child = ledger_fork(ledger, 0);
    for (; addresses; addresses--)
        ledger_apply(child, &(struct event){EVENT_FREED, .tid = 1, .address = addresses << 8});
    assert_int_equal(live_bytes_of(child), 0);
    ledger_destroy(child);
    ledger_destroy(ledger);
    label_store_free(&group.labels);
}

RUN_TESTS(cmocka_unit_test(samples_of_several_intervals_add_up_and_are_taken_away_whole),
          cmocka_unit_test(the_integer_logarithm_is_close),
          cmocka_unit_test(estimates_are_unbiased_and_their_bounds_hold),
          cmocka_unit_test(an_estimate_of_any_size_lies_between_its_bounds),
          cmocka_unit_test(chance_is_not_taken_for_a_trend))
