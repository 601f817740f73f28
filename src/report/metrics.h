/* Prometheus's text format. Series with the same labels are added up. A zeroed table is empty. */
#pragma once

#include <stdio.h>

#include "analysis/folding.h"

struct metric {
    const char *name; /* a counter's ends in _total */
    const char *help;
};

struct metric_table {
    struct interner keys;
    VECTOR(struct series) series;
};

/* `labels` has names and values in turn, and ends in NULL. One whose value is NULL is left out. */
void metric_add(struct metric_table *table, const struct metric *metric, const char *const *labels,
                double value);

/*
 * The largest of the processes that are being traced, with their largest sites, pools and scopes.
 */
void metric_add_profile(struct metric_table *table, const struct profile *profile,
                        const struct folding_options *options);

/* Empties the table. */
void metric_write(FILE *out, struct metric_table *table);
