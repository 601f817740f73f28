/* Merges the sites that blame the same line, and ranks the result. */
#pragma once

#include "analysis/folding.h"

enum sort_key {
    SORT_LIVE,
    SORT_PEAK,
    SORT_ALLOCATED,
    SORT_COUNT,
    SORT_TEMPORARY,
    SORT_KEY_COUNT,
};

extern const char *const sort_key_names[SORT_KEY_COUNT];

uint64_t sort_weight(const struct site_figures *figures, enum sort_key key);

struct site_group {
    struct site_figures figures;
    uint64_t weight;
    size_t paths;                        /* the sites that add to the weight */
    const struct profile_site *heaviest; /* stands for the group */
    size_t blamed_depth;                 /* in that site's stack */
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
