/*
 * source/bare/ is the source for where BPF cannot be had. It sees no call, since each process's
 * gate records those. It reports only forks, execs and exits: from the tracee stops of a process
 * that memtrace ptraces, and else by looking at /proc on a timer.
 */
#pragma once

#include "source/source.h"

source_opener bare_open;
