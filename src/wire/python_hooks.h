/*
 * CPython calls its allocators through tables of pointers, and memtrace puts functions of the
 * spliced gate into those. This is what it tells them, at SPLICED_PYTHON_OFFSET in the gate.
 */
#pragma once

#include "wire/python.h"
#include "wire/sampling.h"

/* In this order, a table of 32-bit offsets at SPLICED_HOOKS_OFFSET says where each one starts. */
enum python_hook {
    /* These four are in the order of a table of the interpreter's. */
    HOOK_MALLOC,
    HOOK_CALLOC,
    HOOK_REALLOC,
    HOOK_FREE,
    HOOK_RAW_REALLOC, /* tells which blocks pymalloc has left to malloc */
    HOOK_CODE_END,    /* the destructor of code objects */
    HOOK_COUNT,
};

struct python_hooks {
    __u64 originals[HOOK_COUNT];
    __u64 is_exact;
    struct sampler sampler; /* one for all threads, which take turns at the GIL */
    __u64 code_end_slot;    /* where that hook lies */
    __u64 code_end_hook;
    struct python_layout layout;
};
