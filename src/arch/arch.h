/*
 * arch/ has all that memtrace knows about one processor. The headers in this folder are the same on
 * every processor, and each port has a folder that fills them in. bpf/arch/ does the same for the
 * BPF programs.
 *
 * This header gives the sizes and counts. It needs no libc, so BPF and the gate use it too.
 */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86_64)
#include "arch/x86_64/sizes.h"
#else
#error "memtrace has no port to this processor"
#endif
