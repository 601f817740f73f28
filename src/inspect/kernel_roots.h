/* The pointers that a process has left with the kernel, and which may be its only ones. */
#pragma once

#include "inspect/inspection.h"

/* Adds those that can be read, and notes in the inspection where others may be. */
void kernel_roots_add(struct inspection *inspection, struct scan_plan *plan);
