#include "arch/gate_probe.h"

GATE_PROBE("nop", "4@%edi 8@%rsi 8@%rdx 8@%rcx");
