/*
 * Sampling by bytes, as the gate and the BPF programs both do it. The gaps between sampled bytes
 * are exponential, so a block of s bytes is sampled with the probability 1 - exp(-s / interval),
 * whatever came before it. There is no floating point here, since BPF has none.
 */
#pragma once

#include <linux/types.h>

enum {
    SAMPLING_MAX_INTERVAL = 1 << 30,
    SAMPLING_FRACTION_BITS = 24,
};

/* One thread's. */
struct sampler {
    __u64 seed; /* that it was started from */
    __u64 interval;
    __u64 random;
    __u64 left; /* bytes up to and including the next sampled one */
    __u64 newest_sample;
    __u64 left_at_newest;
};

/* SplitMix64's finalizer. */
static inline __u64 sampling_mix(__u64 bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
    return bits ^ bits >> 31;
}

/* -ln(number / 2^32) in fixed point, for a number from 1 to 2^32 - 1. No step branches. */
static inline __u64 sampling_negative_log(__u64 number)
{
    const __u64 ln_2 = 0xb17217f8; /* times 2^32 */
    __u64 zeros = 0;
    __u64 fraction = 0;

    for (int step = 16; step; step /= 2) {
        __u64 shift = (((number >> (32 - step)) - 1) >> 63) * step;

        number <<= shift;
        zeros += shift;
    }
    /* The number is now from 1 to 2, and each squaring yields a bit of its binary logarithm. */
    for (int bit = 0; bit < SAMPLING_FRACTION_BITS; bit++) {
        number = number * number >> 31;
        fraction = fraction << 1 | number >> 32;
        number >>= number >> 32;
    }
    return (((zeros + 1) << SAMPLING_FRACTION_BITS) - fraction) * ln_2 >> 32;
}

static inline void sampler_draw(struct sampler *sampler)
{
    sampler->random += 0x9e3779b97f4a7c15ULL;

    __u64 log = sampling_negative_log(sampling_mix(sampler->random) >> 32 | 1);
    sampler->left = (log * sampler->interval >> SAMPLING_FRACTION_BITS) + 1;
}

static inline void sampler_start(struct sampler *sampler, __u64 seed, __u64 thread_number,
                                 __u64 interval)
{
    sampler->seed = seed;
    sampler->interval = interval;
    sampler->random = sampling_mix(seed + sampling_mix(thread_number));
    sampler->newest_sample = 0;
    sampler_draw(sampler);
}

/* Returns 0 if the block holds the next sampled byte; the caller then draws. Size 0 counts as 1. */
static inline int sampler_skip(struct sampler *sampler, __u64 size)
{
    size += !size;
    if (sampler->left <= size)
        return 0;
    sampler->left -= size;
    return 1;
}

static inline void sampler_note_sample(struct sampler *sampler, __u64 block)
{
    sampler->newest_sample = block;
    sampler->left_at_newest = sampler->left;
}

/* Whether the thread has allocated nothing since this block. */
static inline int sampler_is_newest(const struct sampler *sampler, __u64 block)
{
    return sampler->newest_sample == block && sampler->left == sampler->left_at_newest;
}
