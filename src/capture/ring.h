/*
 * Reads the BPF ring in batches. libbpf's reader publishes its position after each record, which
 * pulls a cache line away from the target each time, and it cannot look ahead or stop at a mark.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "memtrace_wire.h"

enum {
    RING_BATCH = 32
};

struct ring {
    uint64_t size;
    uint64_t *consumer;
    const uint64_t *producer;
    const unsigned char *data;
};

struct ring_batch {
    const struct wire_header *records[RING_BATCH];
    size_t count;
    uint64_t end;
};

bool ring_open(struct ring *ring, int descriptor, uint64_t size, struct error *error);
void ring_close(struct ring *ring);

/* The position after all that has been sent so far. */
uint64_t ring_mark(const struct ring *ring);
/* The bytes before `mark` that have not been released. */
uint64_t ring_waiting(const struct ring *ring, uint64_t mark);

/* Returns false at `mark`, or at a record that is still being written. */
bool ring_take(const struct ring *ring, uint64_t mark, struct ring_batch *batch);
void ring_release(struct ring *ring, const struct ring_batch *batch);
