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

/* Bytes over time, by the clock of a process. */
struct course {
    struct growth_history history;
    uint64_t present_bytes;
};

/* What the kernel says of a process. It is all zeros if unknown. */
struct resident_course {
    struct course data;  /* anonymous and shared memory, resident or swapped */
    struct course files; /* what its open memfd and tmpfs files have gained without being mapped */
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

/* What comparing a site with resident memory has made of the rule's verdict. */
enum growth_cause {
    CAUSE_NONE,      /* nothing */
    CAUSE_RISES,     /* nothing, but the verdict is kept here, since its own clock is not at hand */
    CAUSE_REPLACES,  /* its blocks replace older ones, all or some */
    CAUSE_UNTOUCHED, /* only what is resident of its mappings counts */
    CAUSE_STEPS,     /* it has risen in steps, or was touched later, and resident memory climbs */
    CAUSE_TOUCHES,   /* the same for first touches */
    CAUSE_COUNT,
};

extern const char *const growth_cause_names[CAUSE_COUNT];

/* Unless there is no cause, it takes the place of the rule. It is steady if it has no gain. */
struct settled_growth {
    enum growth_cause cause;
    uint64_t gained_bytes;
    uint64_t bytes_per_second;
};

static inline struct growth growth_of_settled(struct settled_growth settled)
{
    return (struct growth){settled.gained_bytes ? TREND_GROWING : TREND_STEADY,
                           settled.gained_bytes, settled.bytes_per_second};
}

/* The index of the last sample in the first half. */
uint32_t growth_half(const struct growth_clock *clock);
/* Its gain for each second of the second half, whatever its trend. `history` may be NULL. */
uint64_t growth_late_rate(const struct growth_clock *clock, const struct growth_history *history,
                          uint64_t present_bytes);
/* Whether it is growing by the rule, or goes up like a staircase. */
bool growth_climbs(const struct growth_clock *clock, const struct course *course);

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
