/* Finds the functions of memtrace.h in a file that may have no symbols for them. */
#pragma once

#include "arch/machine_code.h"

/*
 * Sets entries[NUMBER] for each call whose number is below `count`. It is the address of an
 * instruction that all its calls pass, with their arguments as they were given.
 */
void annotation_entries_find(struct machine_code code, uint64_t probe, uint64_t *entries,
                             size_t count);
