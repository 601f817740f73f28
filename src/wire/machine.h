/* What the BPF programs must be told of the machine that they run on. */
#pragma once

#include <linux/types.h>

struct wire_machine {
    __u64 page_bytes;
    __u64 code_mask; /* the bits of a return address that are no signature */
};

#ifdef __bpf__
const volatile struct wire_machine machine;
#endif
