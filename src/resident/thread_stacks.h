/* Finds the stacks of a process that need not be paused, also those of threads that have ended. */
#pragma once

#include "resident/pages/pages.h"

/* A span for each, in no order. The first thread's is as large as it has grown. */
span_list thread_stacks_find(struct resident_pages *pages);
