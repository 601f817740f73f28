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
    SORT_UNDECIDED,
    SORT_EVERY, /* by live bytes, and none is left out */
};

enum grouping {
    GROUP_LINE,
    GROUP_FUNCTION,
    GROUP_MODULE,
    GROUP_STACK,   /* merges nothing */
    GROUP_CALLERS, /* a tree, so not for a ranking */
    GROUPING_COUNT,
};

#define STORAGE_ANY STORAGE_COUNT

#define NO_GROUP UINT32_MAX

extern const char *const sort_key_names[SORT_KEY_COUNT];
extern const char *const grouping_names[GROUPING_COUNT];

/* A line of source, or where there is none, a place in a module. Lasts as long as the folding. */
struct group_key {
    const char *name;
    const char *file_or_module;
    uint64_t line_or_offset;
    uint64_t variant; /* the storage, and whether it is suppressed */
};

struct site_group {
    struct group_key key;
    uint32_t arrival; /* its index before sorting */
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
    uint32_t *site_groups; /* for each site of the process, its group's index or NO_GROUP */
};

struct ranking_request {
    const struct profile *profile;
    const struct profile_process *process;
    enum storage storage;
    enum sort_key key;
    enum grouping grouping;
};

struct ranking ranking_create(struct folding *folding, const struct ranking_request *request);
/* The weight of the groups from `first` on. */
uint64_t ranking_remainder(const struct ranking *ranking, size_t first);
void ranking_free(struct ranking *ranking);

static inline bool sort_key_counts_blocks(enum sort_key key)
{
    return key == SORT_COUNT || key == SORT_TEMPORARY;
}

/* Of the weight of a site or a group, in sampled mode. */
double sort_variance(const struct site_figures *figures, enum sort_key key);

/* What each site of the process weighs; 0 outside the request's storage. The caller frees it. */
uint64_t *site_weights(struct folding *folding, const struct ranking_request *request);
