/*
 * Reads the BPF ring in batches. libbpf's reader publishes its position after each record, which
 * pulls a cache line away from the target each time, and it cannot look ahead or stop at a mark.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "wire/wire.h"

enum {
    RING_BATCH = 64
};

struct ring {
    uint64_t size;
    uint64_t position; /* taken so far; `consumer` follows as records are released */
    uint64_t *consumer;
    const uint64_t *producer;
    const unsigned char *data;
};

struct ring_batch {
    const struct wire_header *records[RING_BATCH];
    size_t count;
};

bool ring_open(struct ring *ring, int descriptor, uint64_t size, struct error *error);
void ring_close(struct ring *ring);

/* The position after all that has been sent so far. */
uint64_t ring_mark(const struct ring *ring);

/* Returns false at `mark`, or at a record that is still being written. */
bool ring_take(struct ring *ring, uint64_t mark, struct ring_batch *batch);
/* Gives back what has been taken. Until then the records stay where they are. */
void ring_release(struct ring *ring);

static inline uint64_t ring_unreleased(const struct ring *ring)
{
    return ring->position - *ring->consumer;
}
