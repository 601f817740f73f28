/* Chooses memtrace's own memory budget, and a ring that fits into it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
    MEMORY_LIMIT_LEAST_BYTES = 48 << 20
};

struct memory_limit {
    uint64_t bytes;     /* 0 unless the user gave it */
    uint32_t ring_size; /* likewise */
};

/*
 * Fills in what the user left open, and begins the budget. There may be this many rings at once,
 * and they get the usual size where the budget allows.
 */
bool memory_limit_begin(struct memory_limit *limit, uint32_t usual_ring_size, unsigned rings,
                        struct error *error);
