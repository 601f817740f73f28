/* --fail-on: conditions that fail a run. Zeroed conditions never hold. */
#pragma once

#include "analysis/folding.h"
#include "base/error.h"

enum condition_kind {
    CONDITION_LEAK,
    CONDITION_POOL_LEAK,
    CONDITION_FINDING,
    CONDITION_PEAK,
    CONDITION_GROWTH,
    CONDITION_COUNT,
};

extern const char *const condition_names[CONDITION_COUNT];

struct conditions {
    bool is_wanted[CONDITION_COUNT];
    uint64_t limits[CONDITION_COUNT]; /* it holds beyond this many bytes */
    bool counts_possible;             /* as leaked */
};

enum outcome {
    OUTCOME_PASSED,
    OUTCOME_UNDECIDED,
    OUTCOME_FAILED,
};

struct judgement {
    enum outcome outcome; /* the worst of those below */
    enum outcome outcomes[CONDITION_COUNT];
    char *reasons[CONDITION_COUNT]; /* a sentence for each that has not passed */
    char *doubts[CONDITION_COUNT];  /* its cause alone, for each that is undecided */
};

/* Adds those of a list such as leak,finding,peak=SIZE. */
bool conditions_parse(struct conditions *conditions, const char *text, struct error *error);
bool conditions_are_given(const struct conditions *conditions);
/* The conditions by which a format for CI judges a run if none are given: leak and finding. */
struct conditions conditions_or_usual(const struct conditions *given);

/* Why the profile cannot show that a condition does not hold, or NULL. */
const char *conditions_blindness(const struct profile *profile);
/* The same for one condition in one process. The caller frees it. */
char *conditions_doubt_in(enum condition_kind condition, const struct profile_process *process);

struct judgement conditions_judge(const struct conditions *conditions,
                                  const struct profile *profile, struct folding *folding);
void judgement_free(struct judgement *judgement);

/* Adds a sentence to `reasons` for each condition that holds or cannot be decided. */
enum outcome conditions_check(const struct conditions *conditions, const struct profile *profile,
                              const struct folding_options *folding_options, string_list *reasons);
