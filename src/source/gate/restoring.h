/* Puts back the code of a process in which no memtrace has a claim on a spliced gate. */
#pragma once

#include <stdint.h>

/* Its descendants are restored too. It does nothing to a process that has no such gate. */
void restoring_run(uint32_t pid);
