/* Narrows a profile to the sites that a reader asks about. A zeroed filter keeps all. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct filter {
    uint32_t pid;
    string_list functions; /* patterns as in suppressions; any frame may match any of them */
    string_list modules;
    string_list labels[LABEL_COUNT];
    uint64_t min_size; /* of a site's average block */
    uint64_t max_size;
    uint64_t min_age_ns; /* of its average live block */
    uint64_t max_age_ns;
};

/* Totals become those of the sites that are left. Fails if no process has the pid. */
bool filter_apply(const struct filter *filter, struct profile *profile, struct error *error);
void filter_free(struct filter *filter);
