/* How the live bytes of a whole profile divide into lost, growing and steady. */
#pragma once

#include "analysis/grouping.h"

struct verdicts {
    struct scan_figures scan;
    uint64_t growing_bytes; /* heap and mapped */
    uint64_t gained_bytes;  /* by the growing sites, lost or not */
    uint64_t steady_bytes;
    uint64_t undecided_bytes; /* in sampled mode */
    size_t scanned_processes;
    size_t unscanned_processes;
    bool growth_known; /* some process was traced long enough */
};

/* A program that was replaced by exec holds nothing any more, and does not count. */
struct verdicts verdicts_of_profile(struct folding *folding, const struct profile *profile);
