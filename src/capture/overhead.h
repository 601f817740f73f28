/*
 * Watches what the probes cost each process. It warns of a high cost. At the limit it has a gate
 * sample less often, and lets go if that is not enough.
 */
#pragma once

#include "capture/lifecycle.h"

void overhead_check(struct lifecycle *lifecycle);
