/* Whether another tracer's probes are in the way of memtrace's. */
#pragma once

#include "source/uprobes/programs.h"

/* Tries the probes of the process's files out on memtrace's own process. */
bool conflicts_check(struct programs *programs, uint32_t pid, struct error *error);
