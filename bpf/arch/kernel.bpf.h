/* What the kernel offers to every program here: its types, its helpers, and a target's memory. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "wire/machine.h"

static __always_inline bool read_user_word(__u64 address, __u64 *word)
{
    return bpf_probe_read_user(word, sizeof(*word), (void *)address) == 0;
}

/* The same, as an unwind_reader. */
static __always_inline bool read_user_stack(void *unused, __u64 address, __u64 *word)
{
    return read_user_word(address, word);
}
