/* Scans the older blocks that a look has listed, in one graph with those that a trace knows. */
#pragma once

#include "inspect/roots.h"
#include "resident/resident.h"

/*
 * Moves the older blocks into `blocks`, where class N is the site `first_site` + N, and makes the
 * scan's plan. The look is then of no more use for another scan.
 */
struct scan_plan joint_scan_plan(struct look *look, const struct inspection *inspection,
                                 struct heap_knowledge heap, block_list *blocks,
                                 uint32_t first_site);
