/*
 * Whether a site keeps growing. All sites of a process are sampled at the same moments, so their
 * histories can be added. When a history is full, every other sample goes and the interval doubles.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    GROWTH_SAMPLES = 32
};

/* Sample i was taken i intervals after tracing the process began. */
struct growth_clock {
    uint64_t interval_ns;
    uint64_t elapsed_ns; /* up to the present, which follows the last sample */
    uint32_t count;
};

struct growth_history {
    uint64_t live_bytes[GROWTH_SAMPLES];
};

enum trend {
    TREND_UNKNOWN, /* traced too briefly, or too few samples */
    TREND_STEADY,
    TREND_GROWING,
};

struct growth {
    enum trend trend;
    uint64_t gained_bytes;     /* since the first sample; 0 unless growing */
    uint64_t bytes_per_second; /* over the second half; 0 unless growing */
};

/*
 * `history` may be NULL, for all zeros. `variance` is the present's. docs/verdicts.md has the rule.
 */
struct growth growth_judge(const struct growth_clock *clock, const struct growth_history *history,
                           uint64_t present_bytes, double variance);
void growth_halve(uint64_t samples[GROWTH_SAMPLES]);
/*
 * Takes a history from `taken` samples to `wanted`, with `bytes` in each new one. Both numbers
 * count every sample since the first, including those that halving has dropped.
 */
void growth_extend(struct growth_history *history, uint64_t taken, uint64_t wanted, uint64_t bytes);
