#include "source/uprobes/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "arch/pages.h"

enum {
    PREFETCH_DISTANCE = 1024
};

/* The kernel maps the data twice in a row, so no record wraps. */
static size_t mapped_size(const struct ring *ring)
{
    return arch_page_bytes() + 2 * ring->size;
}

bool ring_open(struct ring *ring, int descriptor, uint64_t size, struct error *error)
{
    ring->size = size;

    void *consumer =
        mmap(NULL, arch_page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    void *producer =
        mmap(NULL, mapped_size(ring), PROT_READ, MAP_SHARED, descriptor, (off_t)arch_page_bytes());
    ring->consumer = consumer == MAP_FAILED ? NULL : consumer;
    ring->producer = producer == MAP_FAILED ? NULL : producer;
    if (!ring->consumer || !ring->producer)
        return error_set(error, "cannot map the event ring: %s; try a smaller --ring-size",
                         strerror(errno));
    ring->data = (const unsigned char *)producer + arch_page_bytes();
    return true;
}

void ring_close(struct ring *ring)
{
    if (ring->consumer)
        munmap(ring->consumer, arch_page_bytes());
    if (ring->producer)
        munmap((void *)ring->producer, mapped_size(ring));
    *ring = (struct ring){0};
}

uint64_t ring_mark(const struct ring *ring)
{
    return __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
}

bool ring_take(struct ring *ring, uint64_t mark, struct ring_batch *batch)
{
    uint64_t start = ring->position;

    for (batch->count = 0; ring->position < mark && batch->count < RING_BATCH;) {
        const unsigned char *record = ring->data + (ring->position & (ring->size - 1));
        uint32_t length = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);

        if (length & BPF_RINGBUF_BUSY_BIT)
            break;
        if (!(length & BPF_RINGBUF_DISCARD_BIT))
            batch->records[batch->count++] = (const void *)(record + BPF_RINGBUF_HDR_SZ);
        ring->position += roundup((length & ~BPF_RINGBUF_DISCARD_BIT) + BPF_RINGBUF_HDR_SZ, 8);
        /* Each length leads to the next, and another core wrote them all. */
        __builtin_prefetch(record + PREFETCH_DISTANCE);
        __builtin_prefetch(record + PREFETCH_DISTANCE + 64);
    }
    return ring->position != start;
}

void ring_release(struct ring *ring)
{
    __atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}
