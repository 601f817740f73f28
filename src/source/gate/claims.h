/*
 * Several memtraces may use the spliced gate of one process. Each holds a claim while it does, and
 * the last to leave restores the code. The kernel drops the claim of one that is killed.
 */
#pragma once

#include "proc/maps.h"

/* Waits a short while until no other memtrace is changing the process. `memory` is /proc/PID/mem.
 */
bool claims_begin_turn(int memory);
void claims_end_turn(int memory);

/* It is on the gate's file, if this user can open that, and on the process's /proc/PID/mem. */
struct claim {
    int descriptors[2]; /* or -1 */
};

#define CLAIM_NONE ((struct claim){{-1, -1}})

/* Returns whether there is a claim now. It holds until it is dropped. */
bool claims_add(struct claim *claim, uint32_t tid, const struct proc_mapping *gate);
void claims_drop(struct claim *claim);
/* Whether there is a claim on this gate, other than `own`, which may be NULL. */
bool claims_exist(uint32_t tid, const struct proc_mapping *gate, const struct claim *own);
