/*
 * A new block often has what an earlier one left there. A scan would take such a stale pointer for
 * a live one, and so miss a leak.
 */
#pragma once

#include "gate/recorder/system.h"

#pragma GCC visibility push(hidden)

/* Zeroes the words that may be pointers. It does not touch a page that is not resident. */
void clearing_wipe(const struct room *room, uint64_t start, uint64_t size);

#pragma GCC visibility pop
