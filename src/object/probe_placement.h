/* Turns one function that is to be probed into probes at offsets of its file. */
#pragma once

#include "object/probe.h"
#include "object/probe_site.h"

/* `probe`, at the instruction at `address`. */
struct probe probe_placed(const struct object *object, struct probe probe, uint64_t address);

/*
 * Adds the function's entry, its spares and its exits. `entry` has all but a place. For a function
 * of
 * --allocator, `onward` gets the names of the functions in which it can end, by a jump.
 */
void probe_placement_add(struct object *object, const struct probe_site *site, struct probe entry,
                         probe_list *probes, string_list *onward);

/* Adds only the exits of such a function. */
void probe_placement_add_onward(struct object *object, struct address_range function,
                                const char *name, probe_list *probes, string_list *onward);
