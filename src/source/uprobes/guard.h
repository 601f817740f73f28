/* The guard of a pause, made of the programs in bpf/pause.bpf.h. */
#pragma once

#include "control/pause_guard.h"
#include "source/uprobes/programs.h"

/* Takes some milliseconds, and holds no thread yet. */
struct pause_guard *guard_open(struct programs *programs, struct error *error);
/* Lists the threads as a guard does, and holds none. */
bool guard_survey_once(struct programs *programs, uint32_t pid, thread_survey *threads);
