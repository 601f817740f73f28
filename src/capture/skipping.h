/*
 * The programs that --only and --skip leave out. Such a process stays in the state PROCESS_WATCHED,
 * so it gets neither probes nor a gate, and what it starts is judged in turn.
 */
#pragma once

#include "capture/probing.h"
#include "capture/roster.h"

/* Decides for a process that has just been forked, attached to or given a new program. */
bool skipping_decide(struct roster *roster, struct probing *probing, struct process *process,
                     const struct process_origin *origin);
