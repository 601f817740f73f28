/*
 * What sampled blocks stand for, and how far their sums can be trusted. docs/sampling.md explains.
 */
#pragma once

#include "model/figures.h"

struct sampling {
    uint64_t interval; /* 0 if every block is seen */
    uint64_t seed;
};

/* What one sampled block stands for: itself, and those that the sampler passed over. */
struct weight {
    uint64_t blocks;
    uint64_t bytes;
    double block_variance;
    double byte_variance;
};

/* The weight depends only on size and id, so a free takes away just what its allocation added. */
struct weight estimate_weight(const struct sampling *sampling, uint64_t size, uint64_t block_id);

/* Thins out the samples of a narrower interval to those of `sampling`. `number` counts the draws.
 */
bool estimate_survives(const struct sampling *sampling, uint64_t narrower, uint64_t size,
                       uint64_t number);

struct bounds {
    uint64_t low;
    uint64_t high;
};

/* Where the truth lies with 95% confidence. */
struct bounds estimate_bounds(uint64_t estimate, double variance);

/* The distance from the live bytes to their upper bound, which is further off than the lower. */
uint64_t live_bytes_error(const struct site_figures *figures);

/* The most that may have had no sample at all, with 95% confidence. */
static inline uint64_t estimate_unseen_bytes(uint64_t interval)
{
    return 3 * interval;
}
