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
    SORT_EVERY,    /* by live bytes, and none is left out */
    SORT_IN_TICKS, /* by the allocations and frees in measured ticks */
    SORT_PINNED,   /* by the free heap that its blocks keep resident */
    SORT_LOST_MAPPINGS,
    SORT_POSSIBLE,
};

enum grouping {
    GROUP_LINE,
    GROUP_FUNCTION,
    GROUP_MODULE,
    GROUP_STACK,   /* merges nothing */
    GROUP_CALLERS, /* a tree; a ranking is then by line */
    GROUP_POOL,    /* these four are in the order of the labels */
    GROUP_SCOPE,
    GROUP_ORIGIN,
    GROUP_TYPE,
    GROUP_STORAGE,
    GROUPING_COUNT,
};

static inline bool grouping_is_by_label(enum grouping grouping)
{
    return grouping >= GROUP_POOL;
}

/*
 * Choices of several storage classes. A pool's blocks may lie in the heap, so weights must not be
 * added up across STORAGE_ANY.
 */
#define STORAGE_ANY STORAGE_COUNT
#define STORAGE_OWN (STORAGE_COUNT + 1) /* the heap, the mappings and first touches */
#define STORAGE_POOLS (STORAGE_COUNT + 2)

/* Python's objects are a pool, and also a part of the heap. */
static inline bool site_is_among(const struct profile_site *site, enum storage choice)
{
    return site->storage == choice || choice == STORAGE_ANY ||
           choice == (storage_is_pool(site->storage) ? STORAGE_POOLS : STORAGE_OWN) ||
           (site->is_of_objects && (choice == STORAGE_MALLOC || choice == STORAGE_OWN));
}

#define NO_GROUP UINT32_MAX

extern const char *const sort_key_names[SORT_KEY_COUNT];
extern const char *const grouping_names[GROUPING_COUNT];

/* A line of source, a place in a module that has none, or a label. Lasts as long as the folding. */
struct group_key {
    const char *name;
    const char *file_or_module;
    uint64_t line_or_offset;
    uint64_t variant; /* the storage, and whether it is suppressed */
    const char *pool;
};

struct site_group {
    struct group_key key;
    uint32_t arrival; /* its index before sorting */
    struct site_figures figures;
    struct scan_figures scan;
    struct amount holds;
    struct growth_history history;
    struct growth growth; /* judged for the group as a whole */
    enum growth_cause cause;
    struct site_residence residence;
    uint64_t age_ns;
    uint64_t weight;
    uint64_t rank; /* the weight, without what is hollow, and less where the blame is in doubt */
    uint64_t reusable_bytes; /* see python_code_may_reuse */
    bool is_blame_in_doubt;  /* in a list of growth: other lines may have taken most of it over */
    size_t paths;            /* the sites that add to the weight */
    const struct profile_site *heaviest; /* stands for the group */
    const struct profile_holder *holder;
    unsigned mixed_labels; /* a bit for each in which the sites that add to the weight differ */
    size_t blamed_depth;   /* in the heaviest site's stack */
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
/* The key of the line that is blamed in a stack. */
struct group_key grouping_line_of(struct folding *folding, const struct profile *profile,
                                  const struct profile_stack *stack);
/* The type that most of a group's live blocks have, or NULL. `*blocks` gets their number. */
const char *ranking_commonest_type(const struct ranking *ranking,
                                   const struct profile_process *process,
                                   const struct site_group *group, uint64_t *blocks);
/* The weight of the groups from `first` on. */
uint64_t ranking_remainder(const struct ranking *ranking, size_t first);
void ranking_free(struct ranking *ranking);

/* Its live bytes, as far as they are not known to be untouched. */
static inline uint64_t site_group_resident(const struct site_group *group)
{
    return group->figures.tally.live_bytes - group->residence.untouched_bytes;
}

/* Whether so little of it is resident that its size alone would mislead. */
bool site_group_is_hollow(const struct site_group *group);

static inline bool sort_key_is_of_growth(enum sort_key key)
{
    return key == SORT_GROWING || key == SORT_GROWTH;
}

static inline bool sort_key_counts_blocks(enum sort_key key)
{
    return key == SORT_COUNT || key == SORT_TEMPORARY;
}

/* What a site adds to the weight of its group, unless that group's trend rules it out. */
uint64_t sort_weight(const struct profile_site *site, enum sort_key key);
/* Of the weight of a site or a group, in sampled mode. */
double sort_variance(const struct site_figures *figures, enum sort_key key);

/* What each site of the process weighs; 0 outside the request's storage. The caller frees it. */
uint64_t *site_weights(struct folding *folding, const struct ranking_request *request);
