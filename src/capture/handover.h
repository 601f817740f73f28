/*
 * Moves a process that its probes slow down to the gate. No thread is stopped for that but the one
 * that maps the gate. The gate is woken while the probes are still there, and those go only when no
 * thread can be inside a call that began before. See overlap.h for the time between.
 */
#pragma once

#include "capture/lifecycle.h"

/* Call it after each drain. Returns whether a handover is under way, and so wants a step soon. */
bool handover_step(struct lifecycle *lifecycle);
