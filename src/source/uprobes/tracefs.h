/*
 * Named uprobes, in numbered groups. A name places no breakpoint: only a perf event that is opened
 * on it does, in that event's process. Unlike a link, a name outlives a memtrace that is killed.
 */
#pragma once

#include "object/probe_plan.h"

/* A mount that nobody else sees, or -1. */
int tracefs_open(void);

/*
 * Returns the id for perf events, or 0. Never give one name a second probe, although that would
 * save system calls: the kernel would then let the name be removed while it is in use, and go on
 * using the memory that it has freed.
 */
uint32_t tracefs_define(int tracefs, uint64_t group, size_t index, const struct object *object,
                        const struct probe *probe);

/* Returns false while a perf event is open on it. */
bool tracefs_remove(int tracefs, uint64_t group, size_t index);

/* Removes the names that killed runs have left. */
void tracefs_sweep(int tracefs);
