#include "model/estimate.h"

#include <math.h>
#include <sys/param.h>

#include "base/whole.h"
#include "wire/sampling.h"

static double probability_of(uint64_t size, uint64_t interval)
{
    return -expm1(-(double)(size ?: 1) / (double)interval);
}

/* From 0 to below 1. */
static double chance_of(uint64_t seed)
{
    return (double)(sampling_mix(seed) >> 11) * 0x1p-53;
}

bool estimate_survives(const struct sampling *sampling, uint64_t narrower, uint64_t size,
                       uint64_t number)
{
    return chance_of(sampling->seed - number) * probability_of(size, narrower) <
           probability_of(size, sampling->interval);
}

/* Rounding up with the fraction's probability keeps every figure whole, and no sum biased. */
struct weight estimate_weight(const struct sampling *sampling, uint64_t size, uint64_t block_id)
{
    double probability = probability_of(size, sampling->interval);
    double chance = chance_of(sampling->seed + block_id);
    double variance = (1 - probability) / (probability * probability);

    return (struct weight){
        .blocks = whole_from(1 / probability + chance),
        .bytes = size + whole_from((double)size * (1 / probability - 1) + chance),
        .block_variance = variance,
        .byte_variance = variance * (double)size * (double)size,
    };
}

/*
 * The variance grows with the truth, which is not known. These are the truths that would put the
 * estimate 1.96 of their own deviations away, so the bounds also hold for a handful of samples.
 */
struct bounds estimate_bounds(uint64_t estimate, double variance)
{
    const double z = 1.96;
    double shift = estimate ? z * z * variance / (double)estimate / 2 : 0;
    double reach = sqrt(z * z * variance + shift * shift);
    double middle = (double)estimate + shift;

    if (!(variance > 0))
        return (struct bounds){estimate, estimate};
    /* A double rounds a large estimate, which must still lie between its bounds. */
    return (struct bounds){MIN(whole_from(middle - reach), estimate),
                           MAX(whole_from(ceil(middle + reach)), estimate)};
}

uint64_t live_bytes_error(const struct site_figures *figures)
{
    uint64_t bytes = figures->tally.live_bytes;

    return estimate_bounds(bytes, figures->variances.live_bytes).high - bytes;
}
