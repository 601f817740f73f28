/*
 * The spliced gate and its stubs lie in memory files, which the target makes and memtrace fills.
 * So they need no path that a container could lack, and a uprobe can be put into the gate.
 */
#pragma once

#include "base/error.h"
#include "control/errand.h"
#include "proc/procfs.h"

/* Of any build's gate. */
bool spliced_file_is_gate(const struct proc_mapping *mapping);
bool spliced_file_is_stubs(const struct proc_mapping *mapping);
/* The code of this build's gate, if all its parts are mapped, and else NULL. */
const struct proc_mapping *spliced_file_find(const struct proc_maps *maps);
/* The offset at which stubs enter the gate. */
uint64_t spliced_file_entry(void);

/* These two add the calls that map the gate, and blank pages for stubs. */
void spliced_file_order_gate(struct errand *errand);
void spliced_file_order_pages(struct errand *errand, const span_list *pages);

/* Gives their content to the files that are mapped and still empty. */
bool spliced_file_fill(uint32_t tid, const struct proc_maps *maps, struct error *error);
