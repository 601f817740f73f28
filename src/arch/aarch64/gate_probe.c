#include "arch/gate_probe.h"

/* Before Linux 6.13, a nop is single-stepped. */
GATE_PROBE("b . + 4", "4@x0 8@x1 8@x2 8@x3");
