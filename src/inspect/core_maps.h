/* Works out from a core file what /proc/PID/maps would have shown. */
#pragma once

#include "inspect/core_memory.h"

/*
 * Fills in `maps`, which are those of `memory`. A file's inode is the id of its path plus one. A
 * mapping that the core has no segment for counts as readable and no more.
 */
void core_maps_list(const struct core_memory *memory, struct proc_maps *maps);
