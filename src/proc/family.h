/* Which processes descend from which. */
#pragma once

#include "proc/procfs.h"

/* Parents come before their children. memtrace itself and its own descendants are left out. */
number_list proc_list_descendants(uint32_t pid);
/* Whether it runs in its parent's memory, as a child of vfork does. */
bool proc_borrows_memory(uint32_t pid);
