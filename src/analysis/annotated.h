/* Ranks pools, scopes and adaptations. The caller frees each vector. */
#pragma once

#include "analysis/folding.h"

named_totals_list named_totals_by_peak(const named_totals_list *list);

struct adaptation_ranking {
    VECTOR(struct profile_adaptation) entries; /* costliest first, each with its first stack */
    uint64_t bytes;
    uint64_t count;
};

/* Merges those that differ only in the way to their line. */
struct adaptation_ranking adaptations_rank(struct folding *folding, const struct profile *profile,
                                           const struct profile_process *process);
