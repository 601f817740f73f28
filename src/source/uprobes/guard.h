/* The guard of a pause, made of the programs in bpf/pause.bpf.h. */
#pragma once

#include "control/pause_guard.h"
#include "source/uprobes/programs.h"

/* Takes some milliseconds, and holds no thread yet. */
struct pause_guard *guard_open(struct programs *programs, struct error *error);
