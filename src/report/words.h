/* What several views say in the same words. Strings are the caller's to free. */
#pragma once

#include "analysis/diff.h"
#include "analysis/verdicts.h"
#include "base/units.h"

/*
 * A sentence for each way in which the profile falls short, with at most `limit` of its processes'
 * notes.
 */
string_list words_for_warnings(const struct profile *profile, size_t limit);

/* A block that Python keeps for reuse stays with the line that first made it. */
#define WORDS_BLAME_IN_DOUBT                                                                       \
    "may be another line's: Python hands out freed objects of this type again, unseen"

struct verdict_words {
    struct formatted lost;
    struct formatted lost_caveat; /* may be empty */
    struct formatted growing;
    struct formatted growing_caveat; /* may be empty */
    struct formatted steady;
    struct formatted undecided;
    bool knows_lost; /* Otherwise its words are "unknown" and the cause. */
    bool knows_growing;
};

struct verdict_words words_for_verdicts(const struct profile *profile,
                                        const struct verdicts *verdicts);

char *words_for_finding(const struct finding_figures *figures);

/* "layers[3].weight, Array{Float64,2}, scope model, pool tensors", or less, or nothing. */
char *words_for_labels(const struct labels *labels);

char *words_for_adaptation(const struct adaptation_figures *figures);
char *words_for_ticks(const struct tick_totals *ticks);
struct formatted words_for_rate(uint64_t count, uint64_t ticks);

enum {
    FINDING_STACKS = 3
};

struct labelled_stack {
    const char *label;
    const struct profile_stack *stack;
};

/* In order of time. */
struct labelled_stack words_for_finding_stack(const struct profile_finding *finding, size_t index);

/* Since when the run has been traced: "the start" or "attaching". */
const char *words_for_start(const struct profile *profile);
struct formatted words_for_ending(const struct process_facts *facts);
struct formatted words_for_weight(uint64_t weight, enum sort_key key);
/* Of an estimate, with 95% confidence. */
struct formatted words_for_bounds(uint64_t weight, double variance, enum sort_key key);
/* With its sign. */
struct formatted words_for_change(int64_t change, enum sort_key key);
/* One class, or STORAGE_POOLS. */
const char *words_for_storage(enum storage storage);

/* What the weight is of: "live bytes". */
const char *words_for_key(enum sort_key key);
/* The same for a diff, which adds up the sites of all processes. */
const char *words_for_diff_key(const struct diff_request *request);
/* A character for each value, from zero up to the highest. */
char *words_for_sparkline(const uint64_t *values, size_t count, bool unicode);
