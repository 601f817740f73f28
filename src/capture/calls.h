/*
 * Passes a source's events on to the sink, and marks each place where calls may be missing. These
 * are the three functions of struct source_host that run for every call, and `attached` is a struct
 * process.
 */
#pragma once

#include "source/host.h"

void calls_take_event(void *attached, struct source_event *sent);
bool calls_prefetch(void *attached, uint64_t address);
void calls_reach(void *attached, uint64_t gate_order);
