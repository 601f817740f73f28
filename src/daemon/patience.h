/*
 * How finely and how long a case is sampled. A verdict on growth takes about 35 samples of the
 * leak, so a slow leak needs a small interval or a long time. A busy process can afford only the
 * second.
 */
#pragma once

#include "daemon/options.h"

enum {
    PATIENCE_TRIAL_MS = 1000, /* at the usual interval, to see what the samples cost */
    PATIENCE_LONGEST_HOURS = 24,
};

/* The interval to go on with, by the profile of the trial. `growth` is in bytes a second. */
uint64_t patience_choose_interval(const struct daemon_options *options, const struct profile *trial,
                                  double growth);

/* What its anonymous and shared memory has done since sampling began. */
struct patience {
    uint64_t start_bytes;
    uint64_t highest_bytes;
    uint64_t highest_ns;    /* when that was reached, since the start */
    uint64_t quiet_span_ns; /* after this long without a new high, it has stopped growing */
};

/* Whether further samples could still name what grows. */
bool patience_lasts(struct patience *patience, const struct daemon_options *options,
                    const struct profile *profile, uint64_t resident_bytes);
