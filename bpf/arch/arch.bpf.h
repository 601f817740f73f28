/*
 * bpf/arch/ has all that the BPF programs know about one processor: how calls pass arguments and
 * results, and which registers the kernel saves. Each port has a folder with the same functions.
 */
#pragma once

#include "arch/arch.h"

#include ARCH_HEADER(tasks.bpf.h)
