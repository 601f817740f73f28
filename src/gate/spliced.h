/*
 * The spliced gate. Stubs of memtrace's making lead calls here, and the port's gate_entry.c saves
 * and restores every register around the first two functions below.
 *
 * A stub that samples counts each call itself, and comes here only if the call may be a sample or
 * may free one. One that records comes here every time; see recorder/recorder.h.
 */
#pragma once

#include "gate/awaited.h"
#include "gate/gate.h"

#pragma GCC visibility push(hidden)

/* Both return a set of SPLICED_IS_DONE and SPLICED_WIPES. This one is called in the prologue. */
unsigned spliced_enter(uint64_t *words, const struct spliced_site *site);
/* Called as an awaited call returns. It puts the true return address back. */
unsigned spliced_leave(uint64_t *words, size_t index);

/* ---- sampler.c: the same two for a stub that samples ---- */

bool sampler_enter(uint64_t *words, const struct spliced_site *site);
void sampler_leave(uint64_t *words, struct awaited_call *awaited);

#pragma GCC visibility pop
