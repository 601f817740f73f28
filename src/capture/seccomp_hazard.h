/*
 * From Linux 6.11 a return probe makes a system call in the target. Until 6.12.14 and 6.14 seccomp
 * filters applied to it, and killed the target.
 */
#pragma once

#include <stdbool.h>

/* Asks the kernel, once. MEMTRACE_SECCOMP_HAZARD=1 assumes that it does. */
bool seccomp_kills_return_probes(void);
