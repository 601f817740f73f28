/* What makes a condition hold: a line of code or a finding, once for all processes that have it. */
#pragma once

#include "analysis/conditions.h"
#include "analysis/coverage.h"
#include "analysis/grouping.h"

struct failure {
    enum condition_kind condition;
    process_order processes; /* the one that stands for them all comes first */

    /* For a line. The group's weight and its amounts are those of all the processes. */
    enum sort_key key;
    struct site_group group;

    /* Or else for a finding, as that first process has it. */
    const struct profile_finding *finding;
    uint64_t times;
};

typedef VECTOR(struct failure) failure_list;

/* Lines come largest first, and findings in the order in which they were made. */
failure_list failures_find(struct folding *folding, const struct profile *profile,
                           enum condition_kind condition, bool counts_possible);
void failures_free(failure_list *failures);

/* The stack that has the line to blame. */
const struct profile_stack *failure_stack(const struct failure *failure);
/* Of a line, as far as its weight is of blocks that are live. */
uint64_t failure_blocks(const struct failure *failure);

/* Whether each condition that has not passed would pass without the system's programs. */
bool failures_are_the_systems(struct folding *folding, const struct profile *profile,
                              const struct conditions *conditions,
                              const struct judgement *judgement);
