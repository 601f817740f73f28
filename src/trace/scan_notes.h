/* Carries a scan's results into a profile. Names come later, off the tracing thread. */
#pragma once

#include "object/symbolizer.h"
#include "profile/profile.h"
#include "trace/traced_process.h"

/* A global or a vtable whose name belongs at `name`. */
struct wanted_name {
    const char **name;
    const struct object *object;
    uint64_t address;
    bool is_type;
    const char *mangled_type; /* if RTTI has told */
};

typedef VECTOR(struct wanted_name) wanted_names;

/* For each of the ledger's site ids, its place in the summary. */
const uint32_t *scan_notes_index_sites(struct profile *profile,
                                       const struct ledger_summary *summary);
/* The process must have its sites, in the summary's order. */
void scan_notes_copy(struct profile *profile, struct profile_process *process,
                     const struct scan_result *result, const uint32_t *site_indexes,
                     wanted_names *wanted);
/* A holder with no sites on its way. */
struct profile_holder *scan_notes_copy_root(struct profile *profile,
                                            const struct scan_result *result,
                                            const struct root_edge *root, wanted_names *wanted);
/*
 * A scan leaves a child's inherited blocks unjudged. What was lost before the fork is lost in the
 * parent too, so whatever the child lacks at a site beyond that, it has lost itself.
 */
void scan_notes_blame_child(struct profile_process *process, const struct traced_process *child,
                            const uint32_t *site_indexes);
void scan_notes_name(struct profile *profile, const wanted_names *wanted,
                     struct symbolizer *symbolizer);
