/*
 * Several memtraces may use the spliced gate of one process. Each holds a claim while it does, and
 * the last to leave restores the code. The kernel drops the claim of one that is killed.
 */
#pragma once

#include "proc/procfs.h"

/* Waits a short while until no other memtrace is changing the process. `memory` is /proc/PID/mem.
 */
bool claims_begin_turn(int memory);
void claims_end_turn(int memory);

/* Returns a descriptor that holds the claim until it is closed, or -1. */
int claims_add(uint32_t tid, const struct proc_mapping *gate);
/* Whether there is a claim on this gate, other than the one of `own`, which may be -1. */
bool claims_exist(uint32_t tid, const struct proc_mapping *gate, int own);
