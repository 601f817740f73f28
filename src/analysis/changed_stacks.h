/* Which of the stacks that lead to a place of a diff have changed. docs/diff.md has the rule. */
#pragma once

#include "analysis/diff.h"

struct stack_change {
    uint64_t weights[SIDE_COUNT];
    /* The heaviest site that has this stack, or NULL if the side has none with weight. */
    const struct place_site *sites[SIDE_COUNT];
};

typedef VECTOR(struct stack_change) stack_changes;

/* Remembers what it has worked out for each frame of the two profiles. */
struct stack_matcher {
    const struct diff *diff;
    bool is_one_run;
    struct interner labels;
    uint32_t *frame_labels[SIDE_COUNT]; /* plus one */
};

struct stack_matcher stack_matcher_create(const struct diff *diff);
void stack_matcher_free(struct stack_matcher *matcher);

/*
 * Every stack of the place that has weight. Those that have moved most in the place's own direction
 * come first, and the unchanged ones last.
 */
stack_changes stack_changes_of(struct stack_matcher *matcher, const struct change *change);

static inline int64_t stack_change_amount(const struct stack_change *change)
{
    return (int64_t)(change->weights[SIDE_NEW] - change->weights[SIDE_OLD]);
}

/* The side that describes the stack: the new one, unless the stack is gone. */
static inline enum side stack_change_side(const struct stack_change *change)
{
    return change->sites[SIDE_NEW] ? SIDE_NEW : SIDE_OLD;
}
