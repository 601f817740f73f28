/* Whether a process's memory keeps rising, at any of several time scales. It starts zeroed. */
#pragma once

#include <stdint.h>

enum {
    RISE_SCALES = 6, /* each keeps the lowest of every four samples of the one before */
    RISE_SAMPLES = 9,
};

struct rise {
    uint64_t count;
    uint32_t pages[RISE_SCALES][RISE_SAMPLES]; /* newest first */
};

struct gain {
    uint64_t bytes; /* 0 if it does not keep rising */
    uint64_t samples;
};

/* docs/daemon.md has the rule. */
struct gain rise_add(struct rise *rise, uint64_t bytes, uint64_t least_bytes);
