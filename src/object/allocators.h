/* The one table of allocators: how each is recognized, and what its functions do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "memtrace_wire.h"

/* Arguments count from 0, and WIRE_NO_ARGUMENT stands for none. */
struct signature {
    enum wire_action action;
    uint8_t pointer;
    uint8_t size;
    uint8_t count; /* multiplies the size */
};

struct allocator_function {
    const char *symbol; /* NULL ends a list */
    struct signature signature;
};

enum {
    ALLOCATOR_MARKERS = 3,
    ALLOCATOR_LISTS = 4,
};

struct allocator {
    const char *name; /* NULL for functions that serve no heap */
    /* A file that defines any of these symbols holds the allocator. */
    const char *markers[ALLOCATOR_MARKERS];
    const struct allocator_function *lists[ALLOCATOR_LISTS];
};

extern const struct allocator allocator_table[];
extern const size_t allocator_table_length;
