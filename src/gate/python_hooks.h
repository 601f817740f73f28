/* The spliced gate's part of the memory that it keeps for a Python process. */
#pragma once

#include "gate/gate.h"
#include "wire/python_hooks.h"

#pragma GCC visibility push(hidden)

enum {
    PYTHON_KNOWN_PAGES = 1 << 12,
    PYTHON_CODE_SLOT_BITS = 15,
    PYTHON_RESIZED_SLOTS = 1021,
};

struct python_state {
    struct python_hooks hooks;
    /* Blocks that pymalloc is resizing, until it passes them on to realloc. Each GIL has one. */
    void *resized[PYTHON_RESIZED_SLOTS];

    /* For recorder/python_stack.c */
    uint64_t descriptions;
    uint32_t era; /* changes when a code object has gone, or remembered pointers are in doubt */
    uint64_t known_pages[PYTHON_KNOWN_PAGES];
    uint64_t codes[1 << PYTHON_CODE_SLOT_BITS] __attribute__((aligned(64)));

    struct samples samples; /* the objects that are sampled and live */
};

/* The linker's script places it. */
extern struct python_state python_state;

#pragma GCC visibility pop
