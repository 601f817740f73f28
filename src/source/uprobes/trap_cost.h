/* What a probe's trap costs on this machine. It varies tenfold with the CPU and the hypervisor. */
#pragma once

#include "source/uprobes/link_closer.h"

/* Times probes on two functions of memtrace's own, and tells the BPF programs the result. */
void trap_cost_measure(struct programs *programs, struct link_closer *closer);
