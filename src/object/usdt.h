/* memtrace's own USDT probes in an object, from its notes, which stripping keeps. */
#pragma once

#include "object/object.h"

/* Each is at the first byte of a function. */
struct usdt_probe {
    const char *name; /* lasts as long as the object */
    uint64_t address;
    uint64_t semaphore_address;
    uint64_t semaphore_offset; /* in the file, as the kernel wants it */
};

typedef VECTOR(struct usdt_probe) usdt_probes;

usdt_probes usdt_find(const struct object *object);
