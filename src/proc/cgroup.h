/* Control groups: which processes are in one, and what a process's says about it. */
#pragma once

#include "base/error.h"
#include "model/process_facts.h"
#include "proc/procfs.h"

/*
 * The folder of a cgroup that is named by that, or as /proc/PID/cgroup does. The caller frees it.
 */
char *cgroup_find(const char *name, struct error *error);

/* With those of the groups below it. */
number_list cgroup_list_processes(const char *folder);

/*
 * What the tightest memory limit above a process leaves, or UINT64_MAX. `root` is /sys/fs/cgroup.
 */
uint64_t cgroup_free_memory(const char *root, const char *text);
/* That limit itself, or UINT64_MAX. */
uint64_t cgroup_memory_limit(const char *root, const char *text);

/* Sets the cgroup, the unit and the container from the text of /proc/PID/cgroup. */
void cgroup_describe(const char *text, struct process_facts *facts);
