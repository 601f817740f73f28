/* Measures the memory outside the heap and the stacks, and completes a look's figures. */
#pragma once

#include "proc/procfs.h"
#include "resident/resident.h"

/* The resident bytes of the heap and the stacks must be set. `explained` is where those lie.
`status` is from just before the pages were listed, and means nothing for a core. */
void beyond_heap_measure(const struct look_request *request, const struct proc_status *status,
                         const struct resident_pages *pages, const span_list *explained,
                         struct resident *resident);

/* Those of the touches that still stand for resident memory, and not for the heap or a stack. */
touch_list beyond_heap_keep_touches(const struct resident_pages *pages, const span_list *explained,
                                    const touch_list *touches);
