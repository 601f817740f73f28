/* Watches what the probes cost each process. It warns of a high cost, and lets go at the limit. */
#pragma once

#include "capture/lifecycle.h"

void overhead_check(struct lifecycle *lifecycle);
