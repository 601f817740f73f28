/*
 * Follows the Python interpreter of a process: tells the sources how to read its frames, and has
 * the gate see the blocks of its own allocator.
 */
#pragma once

#include "capture/process.h"

/* Call it when the modules have changed, before the choice of a gate. */
void python_take_modules(struct process *process);
/* Call it after that choice, and several times a second. */
void python_tend_hooks(struct process *process);
/* Keeps the arenas of objects that are seen from being counted again. */
void python_judge_mapping(struct process *process, struct event *event);

/* Whether a gate would see more of it than probes do. */
static inline bool python_wants_gate(const struct process *process)
{
    return process->python.runtime.tables[PYTHON_OBJECTS] != 0;
}
