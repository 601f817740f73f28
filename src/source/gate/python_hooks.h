/*
 * Puts the spliced gate's hooks into a Python process; see wire/python_hooks.h. The journal has
 * each pointer before it is changed, so whoever restores the code restores these too.
 */
#pragma once

#include "stack/python_runtime.h"

enum hooked_state {
    HOOKED_NOT,
    HOOKED,
    HOOKED_HIDDEN, /* it has the hooks of another tool, or its own for debugging */
};

struct hook_request {
    uint32_t pid;
    int memory;
    uint64_t gate;
    const struct python_runtime *runtime;
    bool is_exact;
    bool walks_stacks; /* else BPF does that */
};

enum hooked_state python_hooks_check(const struct hook_request *request);
/*
 * Adds the hooks that are missing and can be added. Returns whether the allocator has got any.
 * `journaled` starts at 0. It tells when another tool has put back hooks that the journal lacks.
 */
bool python_hooks_add(const struct hook_request *request, size_t *journaled);
/* The gate reads no Python frames until the next python_hooks_add. */
bool python_hooks_forget(int memory, uint64_t gate);
