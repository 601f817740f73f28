/*
 * bpf/arch/ has all that the BPF programs know about one processor: how calls pass arguments and
 * results, and which registers the kernel saves. Each port has a folder with the same functions.
 */
#pragma once

#if defined(__TARGET_ARCH_x86_64)
#include "arch/x86_64/calls.bpf.h"
#include "arch/x86_64/tasks.bpf.h"
#else
#error "memtrace has no port to this processor"
#endif
