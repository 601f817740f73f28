/*
 * What changed between two profiles. Addresses and line numbers do not survive a rebuild, so places
 * are matched by function first, and then paired up within it. docs/diff.md has the rule.
 */
#pragma once

#include "analysis/conditions.h"
#include "analysis/grouping.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDE_COUNT,
};

/* A site that adds to the weight of a place. */
struct place_site {
    const struct profile_site *site;
    uint64_t weight;
    uint32_t next; /* the index of the place's next one, plus one; or 0 */
};

typedef VECTOR(struct place_site) place_sites;

/* One line of one profile, in all its processes. */
struct place {
    uint64_t weight;
    double variance;
    struct tally tally;
    size_t paths;
    uint32_t first_site; /* its index in the sites of the diff's side, plus one; or 0 */
    const struct profile_site *heaviest; /* NULL if this side does not have the place */
    const struct profile_process *process;
    uint64_t heaviest_weight;
    size_t blamed_depth;
    const struct profile_frame *frame; /* NULL without a stack */
    uint32_t family;                   /* equal for the places of one function, on both sides */
};

struct change {
    struct place sides[SIDE_COUNT];
    uint64_t error; /* what chance could explain with 95% confidence, if a side is sampled */
};

struct diff_request {
    const struct profile *profiles[SIDE_COUNT];
    const struct folding_options *folding;
    enum sort_key key;
    enum storage storage;
    enum grouping grouping; /* by line, function or module */
};

struct diff {
    struct diff_request request;
    struct folding *foldings[SIDE_COUNT];
    VECTOR(struct change) changes;   /* from the largest gain to the largest loss */
    VECTOR(struct change) unchanged; /* the other places that have weight */
    place_sites sites[SIDE_COUNT];
    uint64_t totals[SIDE_COUNT];
    uint64_t gained;
    uint64_t lost;
    bool rebuilt; /* a module has another build id */
};

struct diff *diff_create(const struct diff_request *request);
void diff_destroy(struct diff *diff);

typedef VECTOR(struct diff *) diff_list;

/* Whether the request is on the heap, and by a weight that mappings have too. */
static inline bool diff_covers_mappings(const struct diff_request *request)
{
    return request->storage == STORAGE_MALLOC && request->key != SORT_LOST &&
           request->key != SORT_TEMPORARY;
}

/* For such a request, the diffs of mapped and of shared memory, where those have changed. */
diff_list diffs_beside_heap(const struct diff_request *request);
void diff_list_free(diff_list *list);

/* Whether it is of the heap, and a side has found no allocator in any process. */
bool diff_is_blind(const struct diff *diff);

/* A library without its version. Programs get renamed, so they all share one name. */
char *diff_module_name(const struct profile_frame *frame);

static inline int64_t change_amount(const struct change *change)
{
    return (int64_t)(change->sides[SIDE_NEW].weight - change->sides[SIDE_OLD].weight);
}

/* The side that describes the change: the new one, unless the place is gone. */
static inline enum side change_side(const struct change *change)
{
    return change->sides[SIDE_NEW].heaviest ? SIDE_NEW : SIDE_OLD;
}

/* `growth` is judged between the two, and the other conditions on the new profile. */
enum outcome diff_check(const struct diff_request *request, const struct conditions *conditions,
                        string_list *reasons);
