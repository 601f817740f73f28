/*
 * Has a spliced gate record a process's calls. Beside BPF it takes those of the heap and the
 * annotations, and the rare ones keep their probes. Without BPF it takes them all.
 */
#pragma once

#include "capture/process.h"

/* Call it before the process is attached. `parent` is set for a fork. */
void gating_begin(struct process *process, const struct process *parent);
/*
 * Call it before new modules get their probes. `stopped_tid` is a thread of a supervised process
 * that may be sent on an errand, or 0. It fails if there can be no gate, and nothing else would do.
 */
bool gating_decide(struct process *process, uint32_t stopped_tid, struct error *error);
/* The probes that the object is to have now, as a set of enum probe_group. */
unsigned gating_choose_probes(const struct process *process, const struct object *object);
/* Returns whether it must be decided anew. Call it several times a second. */
bool gating_check(struct process *process);

/*
 * For a process that runs with its probes. Once that is done the gate is awake, and both see each
 * call. If it needs a stop, call it again in a moment. The error is a clause that can follow
 * "since".
 */
enum splice_outcome gating_open_beside_probes(struct process *process, struct error *error);
