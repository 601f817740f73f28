/*
 * The spliced gate. A stub of memtrace's making counts each call of the allocator, and comes here
 * only if the call may be a sample or may free one. The port's gate_entry.c saves and restores
 * every register around the two functions below.
 */
#pragma once

#include "gate/gate.h"
#include "wire/spliced.h"

#pragma GCC visibility push(hidden)

/*
 * Called inside the function's prologue. Returns true if the stand-in has done the function's work,
 * so that the stub is to return the result.
 */
bool spliced_enter(uint64_t *words, const struct spliced_site *site);
/* Called as an awaited call returns. It puts the true return address back. */
void spliced_leave(uint64_t *return_address, void *result, size_t index);

/* An awaited call returns to the one of these that has its index. */
extern const uint64_t spliced_returns[SPLICED_MAX_AWAITED];

#pragma GCC visibility pop
