/* Turns one function that is to be probed into probes at offsets of its file. */
#pragma once

#include "arch/probe_site.h"
#include "object/frame_table.h"
#include "object/probe.h"

/* Returns a copy of `probe` that lies on the instruction at `address`. */
struct probe probe_placed(const struct object *object, struct probe probe, uint64_t address);

/* The lists that placing a function adds to, and what following its code needs to know. */
struct placement {
    probe_list *probes;
    string_list *onward; /* other files' functions in which one of --allocator ends, by a jump */
    span_list *allocator_code; /* unnamed helpers in which a known allocator's function ends */
    struct outermost_signs signs;
};

/* Adds the function's entry, its spares and its exits. `entry` lacks only its place. */
void probe_placement_add(struct object *object, const struct probe_site *site, struct probe entry,
                         struct placement placement);

/* Adds only the exits of a function in which one of --allocator ends. */
void probe_placement_add_onward(struct object *object, struct span function, const char *name,
                                struct placement placement);
