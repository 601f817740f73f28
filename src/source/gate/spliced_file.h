/*
 * The spliced gate and its stubs lie in memory files, which the target makes and memtrace fills.
 * So they need no path that a container could lack, and a uprobe can be put into the gate.
 */
#pragma once

#include "base/error.h"
#include "control/errand.h"
#include "proc/maps.h"

/* Of any build's gate. */
bool spliced_file_is_gate(const struct proc_mapping *mapping);
bool spliced_file_is_stubs(const struct proc_mapping *mapping);
/* Whether it has a buffer of this build's gate. */
bool spliced_file_is_buffer(const struct proc_mapping *mapping);
/*
 * The code of this build's gate, if all its parts are mapped and it has its content, and else NULL.
 * `memory` is the process's /proc/PID/mem.
 */
const struct proc_mapping *spliced_file_find(int memory, const struct proc_maps *maps);
/* Opens a file of memtrace's own that has the same content. */
int spliced_file_open_copy(void);
/* The offset at which stubs enter the gate. */
uint64_t spliced_file_entry(void);
/* The same for an enum python_hook. */
uint64_t spliced_file_hook(unsigned hook);

/* These two add the calls that map the gate, and blank pages for stubs. */
void spliced_file_order_gate(struct errand *errand);
void spliced_file_order_pages(struct errand *errand, const span_list *pages);
/* To follow the first. A gate that records touches little of its tables, unlike a huge page. */
void spliced_file_order_small_pages(struct errand *errand);
/*
 * Adds the calls that map a new buffer, and makes the gate at `gate` fall asleep in a forked child.
 * It takes the place of `old`, or if that is NULL, gets a room with all that the recorder needs.
 */
void spliced_file_order_buffer(struct errand *errand, uint64_t gate, const struct proc_mapping *old,
                               uint64_t bytes);

/* For reading and writing. `files` are those that an errand has kept, and they may be none. */
int spliced_file_open(uint32_t tid, const struct proc_mapping *mapping, const errand_files *files);
/*
 * Gives their content to the files that are mapped and still empty. One that this user cannot open
 * is passed over, and will not be used.
 */
bool spliced_file_fill(uint32_t tid, const struct proc_maps *maps, const errand_files *files,
                       struct error *error);
