/* The log of memtrace_adapt: copies of data from one origin to another. */
#pragma once

#include "base/interner.h"
#include "model/event.h"
#include "model/figures.h"

struct journal;
struct misuses;
struct tags;

struct ledger_adaptation {
    struct adaptation_figures figures;
    struct stack_id stack;
};

typedef VECTOR(struct ledger_adaptation) ledger_adaptation_list;

/* The owner sets the pointers, and zeroes the rest. */
struct adaptations {
    struct journal *journal;
    struct misuses *misuses;
    const struct tags *tags;

    ledger_adaptation_list list; /* those with the same stack and texts are one */
    struct interner keys;        /* in the order of the list */
};

void adaptations_apply(struct adaptations *adaptations, const struct event *event);

/* Frees all but the list, for when nothing more will be logged. */
void adaptations_settle(struct adaptations *adaptations);
void adaptations_free(struct adaptations *adaptations);
