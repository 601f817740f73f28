/* Merges the sites that blame the same line, and ranks the result. */
#pragma once

#include "analysis/folding.h"

enum sort_key {
    SORT_LIVE,
    SORT_PEAK,
    SORT_ALLOCATED,
    SORT_COUNT,
    SORT_TEMPORARY,
    SORT_LOST,   /* with what the lost blocks alone hold */
    SORT_GROWTH, /* what a growing group has gained */
    SORT_KEY_COUNT,
    /* The live bytes that are neither lost nor suppressed, of the groups with that trend. */
    SORT_GROWING,
    SORT_STEADY,
};

#define STORAGE_ANY STORAGE_COUNT

extern const char *const sort_key_names[SORT_KEY_COUNT];

struct site_group {
    struct site_figures figures;
    struct scan_figures scan;
    struct amount holds;
    struct growth_history history;
    struct growth growth; /* judged for the group as a whole */
    uint64_t age_ns;
    uint64_t weight;
    size_t paths;                        /* the sites that add to the weight */
    const struct profile_site *heaviest; /* stands for the group */
    const struct profile_holder *holder;
    size_t blamed_depth; /* in the heaviest site's stack */
};

struct ranking {
    VECTOR(struct site_group) groups; /* heaviest first, and none without weight */
    uint64_t total_weight;
};

struct ranking_request {
    const struct profile *profile;
    const struct profile_process *process;
    enum storage storage;
    enum sort_key key;
    bool each_site; /* merge nothing */
};

struct ranking ranking_create(struct folding *folding, const struct ranking_request *request);
/* The weight of the groups from `first` on. */
uint64_t ranking_remainder(const struct ranking *ranking, size_t first);
void ranking_free(struct ranking *ranking);
