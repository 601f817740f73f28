/* The results of the latest cases, which are kept for the page and the metrics. */
#pragma once

#include <pthread.h>

#include "daemon/conclusion.h"
#include "report/metrics.h"

struct closed_cases {
    pthread_mutex_t lock; /* for changing the list, and for reading it on another thread */
    VECTOR(struct closed_case) list;
};

void closed_cases_init(struct closed_cases *cases);

/*
 * Keeps a copy of the profile, moved by `shift_ns` onto the daemon's clock, and takes over the
 * suspect. It replaces an earlier case of the same pid. When the list is full, the oldest goes.
 */
void closed_cases_add(struct closed_cases *cases, const struct profile *profile, uint64_t shift_ns,
                      struct suspect suspect);

/*
 * Closes the root folders of processes that have ended, so that a dead container can be unmounted.
 */
void closed_cases_drop_dead_roots(struct closed_cases *cases);
void closed_cases_clear(struct closed_cases *cases);

/* Any thread may make these two calls. */
void closed_cases_append(struct closed_cases *cases, struct profile *profile);
void closed_cases_add_metrics(struct closed_cases *cases, struct metric_table *table);
