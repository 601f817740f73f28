/* Chooses how a process is sampled: by a gate that it carries, by a spliced one, or inside BPF. */
#pragma once

#include "capture/process.h"

/*
 * Call it before new modules get their probes. `order` is the loader's list, or NULL. `stopped_tid`
 * is a thread of a supervised process that may be sent on an errand, or 0. It fails only if the
 * user has asked for a gate, and there can be none.
 */
bool sampling_decide(struct process *process, const library_list *order, uint32_t stopped_tid,
                     struct error *error);
/* The probes that the object is to have now, as a set of enum probe_group. */
unsigned sampling_choose_probes(const struct process *process, struct object *object);
/* Returns whether it must be decided anew. Call it several times a second. */
bool sampling_check(struct process *process);
/* Returns false if no gate samples the process, or if the interval is at its limit. */
bool sampling_widen(struct process *process, uint64_t factor);
