/*
 * What scans have found lost in processes that ran on. A lost block cannot be freed, so that stays
 * true, and later profiles go on showing it. A zeroed list is empty.
 */
#pragma once

#include "profile/profile.h"

struct earlier_scans {
    VECTOR(struct earlier_scan) list; /* the last one of each process */
};

void earlier_scans_note(struct earlier_scans *scans, const struct profile *profile);
/* Changes only the processes that have no scan of their own in this profile. */
void earlier_scans_apply(const struct earlier_scans *scans, struct profile *profile);
void earlier_scans_free(struct earlier_scans *scans);
