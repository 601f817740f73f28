/* Pairs the places of one function in an old profile with those in a new one. */
#pragma once

#include "analysis/diff.h"

/* Sorted by place_order. */
struct place_run {
    const struct place *places;
    size_t count;
};

/* One of the two is NULL for a place that is new or gone. */
typedef void pair_visitor(void *context, const struct place *before, const struct place *after);

/* The order of the source, or else of the machine code. */
int place_order(const struct place *a, const struct place *b);

/* `any_fits` is for runs that stand for a whole function or module. */
void pair_places(struct place_run before, struct place_run after, bool any_fits,
                 pair_visitor *visit, void *context);
