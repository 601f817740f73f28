/* The capabilities of the calling thread alone. */
#pragma once

#include <stdint.h>

/* Returns the effective ones as they were, with a bit for each. */
uint64_t capabilities_set_effective(uint64_t wanted);

/* Keeps those that memtrace was given in place of root from a program that it starts. */
void capabilities_withhold(void);
