/*
 * Has the perf maps of the traced processes read in step with their events, as
 * stack/generated_code.h asks, and notes why generated code lacks names.
 */
#pragma once

#include "capture/roster.h"

/* For a process that has just been attached, or has failed to be. `parent` is set for a fork. */
void generated_names_begin(struct process *process, struct process *parent);
/* Call it after marking the events, and before delivering them. */
void generated_names_begin_turn(const struct roster *roster);
/* Once all of those are delivered. Returns whether some frames wait for another turn. */
bool generated_names_end_turn(const struct roster *roster);
/* For a process whose program has ended, and may have written its map last of all. */
void generated_names_conclude(struct process *process);
