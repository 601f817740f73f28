/* Carries a look's results into a profile. */
#pragma once

#include "trace/scan_notes.h"

/* Adds a site for each stack that has first touched memory. `start_ns` is that of the process. */
void look_notes_add_touches(struct ledger_summary *summary, const struct look *look,
                            uint64_t start_ns);
/* The process must have the summary's sites. */
void look_notes_copy_sites(struct profile_process *process, const struct ledger_summary *summary,
                           const struct look *look);
/*
 * `result` is the judged scan that the look was taken for, or NULL. The classes must stay where
 * they are until the names have been found.
 */
void look_notes_copy_older(struct profile *profile, struct profile_process *process,
                           const struct older *older, const struct scan_result *result,
                           wanted_names *wanted);
