#include "model/growth.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/whole.h"

enum {
    SHORTEST_MS = 200,
    NEW_HIGHS = 3,
    LAST_QUARTER_SHARE = 16, /* even growth would put a quarter of the gain there */
    STAIRS = 3,
    STAIR_SHARE = 64, /* a smaller part of the gain is no stair */
};

const char *const growth_cause_names[CAUSE_COUNT] = {"none",      "rises", "replaces",
                                                     "untouched", "steps", "touches"};

uint32_t growth_half(const struct growth_clock *clock)
{
    return clock->count
               ? (uint32_t)MIN(clock->elapsed_ns / 2 / MAX(clock->interval_ns, 1), clock->count - 1)
               : 0;
}

uint64_t growth_late_rate(const struct growth_clock *clock, const struct growth_history *history,
                          uint64_t present_bytes)
{
    uint32_t half = growth_half(clock);
    uint64_t before = history ? history->live_bytes[half] : 0;
    uint64_t span_ns = clock->elapsed_ns - half * clock->interval_ns;

    if (present_bytes <= before || !span_ns)
        return 0;
    return whole_from((double)(present_bytes - before) / ((double)span_ns / SECOND_NS));
}

/*
 * What chance alone can put between two estimates, 99 times in 100. They are taken as independent,
 * which they are for a cache that turns over.
 */
static double noise_between(uint64_t earlier, uint64_t present, double variance)
{
    return variance > 0 && present ? 2.33 * sqrt(variance * (1 + (double)earlier / (double)present))
                                   : 0;
}

struct growth growth_judge(const struct growth_clock *clock, const struct growth_history *history,
                           uint64_t present_bytes, double variance)
{
    static const struct growth_history zeros;
    const uint64_t *samples = (history ? history : &zeros)->live_bytes;
    uint64_t high = 0;
    uint64_t early_high = 0;
    uint32_t half = 0;
    uint32_t new_highs = 0;

    if (clock->elapsed_ns < SHORTEST_MS * MILLISECOND_NS)
        return (struct growth){.trend = TREND_UNKNOWN};
    for (uint32_t i = 0; i <= clock->count; i++) {
        uint64_t time_ns = i < clock->count ? i * clock->interval_ns : clock->elapsed_ns;
        uint64_t bytes = i < clock->count ? samples[i] : present_bytes;

        if (time_ns <= clock->elapsed_ns / 2)
            half = i;
        else
            new_highs += bytes > high;
        high = MAX(high, bytes);
        if (time_ns <= clock->elapsed_ns / 4 * 3)
            early_high = high;
    }

    double noise = noise_between(samples[half], present_bytes, variance);
    double late_gain = (double)present_bytes - (double)samples[half];
    if (new_highs < NEW_HIGHS || present_bytes <= early_high ||
        present_bytes - early_high < (present_bytes - samples[0]) / LAST_QUARTER_SHARE) {
        /* Even growth would have brought half of it in the second half. */
        bool could_grow = noise > 0 && fmax(late_gain, 0) + noise >= (double)present_bytes / 2;

        return (struct growth){.trend = could_grow ? TREND_UNKNOWN : TREND_STEADY};
    }
    if (late_gain <= noise)
        return (struct growth){.trend = TREND_UNKNOWN};
    return (struct growth){TREND_GROWING, present_bytes - samples[0],
                           growth_late_rate(clock, history, present_bytes)};
}

/* What comes before the second sample is start-up. The next stair may take twice as long. */
static bool is_staircase(const struct growth_clock *clock, const struct course *course)
{
    const uint64_t *samples = course->history.live_bytes;
    uint64_t gain = course->present_bytes - MIN(samples[1], course->present_bytes);
    uint64_t high = samples[1];
    uint32_t stairs = 0;
    uint32_t last_rise = 1;
    uint32_t longest_rest = 0;

    for (uint32_t i = 2; i <= clock->count; i++) {
        uint64_t bytes = i < clock->count ? samples[i] : course->present_bytes;

        if (bytes + gain / 4 < high)
            return false;
        if (bytes > high + gain / STAIR_SHARE) {
            longest_rest = stairs ? MAX(longest_rest, i - last_rise) : 0;
            stairs += i > last_rise + 1;
            last_rise = i;
        }
        high = MAX(high, bytes);
    }
    return gain && stairs >= STAIRS && last_rise > growth_half(clock) &&
           clock->count - last_rise <= 2 * longest_rest;
}

bool growth_climbs(const struct growth_clock *clock, const struct course *course)
{
    enum trend trend = growth_judge(clock, &course->history, course->present_bytes, 0).trend;

    return trend == TREND_GROWING || (trend == TREND_STEADY && is_staircase(clock, course));
}

void growth_halve(uint64_t samples[GROWTH_SAMPLES])
{
    for (size_t i = 0; i < GROWTH_SAMPLES / 2; i++)
        samples[i] = samples[2 * i];
    memset(samples + GROWTH_SAMPLES / 2, 0, GROWTH_SAMPLES / 2 * sizeof(*samples));
}

void growth_extend(struct growth_history *history, uint64_t taken, uint64_t wanted, uint64_t bytes)
{
    const uint64_t half = GROWTH_SAMPLES / 2;
    uint64_t count = taken <= GROWTH_SAMPLES ? taken : half + 1 + (taken - 1) % half;

    for (; taken < wanted; taken++) {
        if (count == GROWTH_SAMPLES) {
            growth_halve(history->live_bytes);
            count = half;
        }
        history->live_bytes[count++] = bytes;
    }
}
