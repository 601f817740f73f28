/* Guesses where older blocks come from: a growing or leaking site whose blocks look the same. */
#pragma once

#include "analysis/line_gains.h"

void resemblance_find(const struct line_gains *gains, struct profile_process *process);
