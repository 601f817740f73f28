/* --fail-on: conditions that fail a run. Zeroed conditions never hold. */
#pragma once

#include "analysis/folding.h"
#include "base/error.h"

struct conditions {
    bool leak;
    bool finding;
    bool peak;
    bool growth;
    uint64_t peak_bytes;
    uint64_t growth_bytes;
};

enum outcome {
    OUTCOME_PASSED,
    OUTCOME_UNDECIDED,
    OUTCOME_FAILED,
};

/* Adds leak,finding,peak=SIZE,growth=SIZE or any of them. */
bool conditions_parse(struct conditions *conditions, const char *text, struct error *error);

/* Why the profile cannot show that a condition does not hold, or NULL. */
const char *conditions_blindness(const struct profile *profile);

/* Adds a sentence to `reasons` for each condition that holds or cannot be decided. */
enum outcome conditions_check(const struct conditions *conditions, const struct profile *profile,
                              const struct folding_options *folding_options, string_list *reasons);
