/*
 * Finds which functions of an object get probes: those of the allocators in the table, those that
 * the user has named, and libc's other functions that the policy needs. Where in each function the
 * probes go is left to probe_placement.h.
 */
#pragma once

#include "arch/probe_site.h"
#include "object/definitions.h"
#include "object/probe_plan.h"

struct allocator_search {
    /* The caller sets these, and zeroes the rest. */
    const struct object *object;
    const struct probe_policy *policy;
    bool is_library;
    Elf *debug_file; /* may be NULL */
    const struct definitions *definitions;
    struct probe_plan *plan; /* is told which allocators there are, and where their code lies */

    /* The functions that were found. The caller frees both lists. */
    VECTOR(struct probe_site) sites;
    probe_list entries; /* one for each site, and yet without a place */
};

/* Asks for the symbols that a search needs. */
void allocator_search_want(struct definitions *definitions, const struct probe_policy *policy);
/* Call it once the definitions have been read. */
void allocator_search_run(struct allocator_search *search);
