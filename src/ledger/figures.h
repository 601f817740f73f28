/* The figures that a ledger keeps and a profile carries. */
#pragma once

#include <stdint.h>

enum storage {
    STORAGE_MALLOC,
    STORAGE_MAPPED,
    STORAGE_COUNT,
};

struct tally {
    uint64_t allocations;
    uint64_t frees;
    uint64_t allocated_bytes;
    uint64_t live_blocks;
    uint64_t live_bytes;
};

struct totals {
    struct tally tally;
    uint64_t peak_bytes;
    uint64_t peak_time_ns;
};

struct site_figures {
    struct tally tally;
    uint64_t bytes_at_peak; /* live here when the total of its storage class peaked */
    uint64_t temporary;     /* freed before its thread allocated again */
};

enum reachability {
    REACH_LOST,
    REACH_INDIRECT,
    REACH_POSSIBLE,
    REACH_REACHABLE,
    REACH_SUPPRESSED,
    REACH_COUNT,
};

struct amount {
    uint64_t blocks;
    uint64_t bytes;
};

struct scan_figures {
    struct amount amounts[REACH_COUNT];
};

static inline void amount_add(struct amount *sum, struct amount part)
{
    sum->blocks += part.blocks;
    sum->bytes += part.bytes;
}

static inline void scan_figures_add(struct scan_figures *sum, const struct scan_figures *part)
{
    for (int i = 0; i < REACH_COUNT; i++)
        amount_add(&sum->amounts[i], part->amounts[i]);
}

static inline uint64_t scan_leaked_bytes(const struct scan_figures *scan)
{
    return scan->amounts[REACH_LOST].bytes + scan->amounts[REACH_INDIRECT].bytes;
}

struct timeline_point {
    uint64_t time_ns;
    uint64_t heap_bytes;
    uint64_t mapped_bytes;
    uint64_t rss_bytes; /* 0 if unknown */
};

enum finding_kind {
    FINDING_DOUBLE_FREE,
    FINDING_UNKNOWN_FREE,
    FINDING_INTERIOR_FREE,
    FINDING_MISMATCHED_FREE,
    FINDING_KIND_COUNT,
};

/* Repeats with the same stacks are counted; the rest describes the first. */
struct finding_figures {
    enum finding_kind kind;
    uint64_t count;
    uint64_t address;
    uint64_t block_address; /* 0, like the two below, where no block is involved */
    uint64_t size;
    uint64_t block_id;
};

static inline void site_figures_add(struct site_figures *sum, const struct site_figures *part)
{
    sum->tally.allocations += part->tally.allocations;
    sum->tally.frees += part->tally.frees;
    sum->tally.allocated_bytes += part->tally.allocated_bytes;
    sum->tally.live_blocks += part->tally.live_blocks;
    sum->tally.live_bytes += part->tally.live_bytes;
    sum->bytes_at_peak += part->bytes_at_peak;
    sum->temporary += part->temporary;
}
