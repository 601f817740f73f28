/* What the gate's recorder diverts beside the heap's functions. */
#pragma once

#include "object/diversion_plan.h"

/* Adds the annotations and prctl. Where there is no BPF, it adds all else that would be probed. */
void other_diversions_add(struct object *object, struct diversion_plan *plan);
