/* The versions of CPython that memtrace knows, and where each keeps what a stack walk needs. */
#pragma once

#include "object/object.h"
#include "wire/python.h"

enum {
    PYTHON_OLDEST = 9, /* minor versions */
    PYTHON_NEWEST = 14,
};

struct python_version {
    struct python_layout layout; /* only its offsets. `finalizing` counts from _PyRuntime. */
    uint32_t code_bytes;         /* of a code object without its instructions */
    uint32_t arena_bytes;
};

/*
 * Fills in the version of a file that has _PyRuntime and PyCode_Type at these addresses. If the
 * file was built in a way that memtrace does not know, it returns that way as an adjective, and
 * else NULL.
 */
const char *python_version_read(struct python_version *version, unsigned minor,
                                const struct object *object, uint64_t runtime, uint64_t code_type);
