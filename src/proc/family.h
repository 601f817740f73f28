/* Which processes descend from which. */
#pragma once

#include "proc/procfs.h"

/* Parents come before their children. memtrace itself and its own descendants are left out. */
number_list proc_list_descendants(uint32_t pid);
/*
 * For a descendant of `ancestor`: whether it lies between that and memtrace, as sudo does, or
 * shares a process group with one that does, as the rest of a pipeline does.
 */
bool proc_is_in_own_job(uint32_t pid, uint32_t ancestor);
/* Whether it runs in its parent's memory, as a child of vfork does. */
bool proc_borrows_memory(uint32_t pid);
