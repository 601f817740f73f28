/*
 * A new block often has what an earlier one left there. A scan would take such a stale pointer for
 * a live one, and so miss a leak.
 */
#pragma once

#include "gate/awaited.h"
#include "gate/recorder/system.h"

#pragma GCC visibility push(hidden)

/* As a call begins: how many bytes of its result will have content. SIZE_MAX if that is unknown. */
size_t clearing_measure(const struct spliced_site *site, enum wire_action action, void *old_block);
/* Zeroes the words that may be pointers. It does not touch a page that is not resident. */
void clearing_wipe(const struct room *room, uint64_t start, uint64_t size);

#pragma GCC visibility pop
