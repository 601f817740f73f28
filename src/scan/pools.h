/*
 * Gives verdicts to the blocks of a program's own pools. They lie inside other blocks, so they take
 * a second pass over the memory, in which they stand in the place of their arenas. The rest of an
 * arena is a root in that pass.
 */
#pragma once

#include "scan/scan.h"

/*
 * Follows scan_read, with the same plan and reader, and before the process goes on. `pooled` is in
 * order of address, with outer blocks first.
 */
void scan_read_pools(struct scan *scan, const block_list *pooled, const struct scan_plan *plan,
                     const struct memory_reader *reader);

/* Adds the verdicts to the sites of the scan. It does nothing if there was no second pass. */
void scan_judge_pools(struct scan *scan);
