/* Chooses how a process is sampled: by a gate that it carries, or else inside BPF. */
#pragma once

#include "capture/process.h"

/* Call it before new modules get their probes. `order` is the loader's list, or NULL. */
void sampling_decide(struct process *process, const library_list *order);
/* Call it after an object has got its probes. */
void sampling_note_probed(struct process *process, const struct probe_plan *plan);
