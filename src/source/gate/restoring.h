/* Puts back the code of a process in which no memtrace has a claim on a spliced gate. */
#pragma once

#include <stdint.h>

/* `memory` is the process's /proc/PID/mem. Its descendants are restored too. */
void restoring_run(uint32_t pid, int memory);
