/* The figures that a ledger keeps and a profile carries. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "model/growth.h"
#include "model/labels.h"

enum storage {
    STORAGE_MALLOC,
    STORAGE_MAPPED,
    STORAGE_POOLED, /* these three are in the order of memtrace.h */
    STORAGE_INLINE,
    STORAGE_FOREIGN,
    STORAGE_COUNT,
};

/* A pool's blocks may lie in the heap or in a mapping, so they are never added to those. */
static inline bool storage_is_pool(enum storage storage)
{
    return storage >= STORAGE_POOLED;
}

struct tally {
    uint64_t allocations;
    uint64_t frees;
    uint64_t allocated_bytes;
    uint64_t live_blocks;
    uint64_t live_bytes;
    uint64_t cancelled;
};

/* Heap blocks by size. Class 0 is up to 8 bytes, and each next one up to twice as many. */
typedef VECTOR(struct tally) size_classes;

static inline unsigned size_class_of(uint64_t size)
{
    return size <= 8 ? 0 : 61 - (unsigned)__builtin_clzll(size - 1);
}

static inline uint64_t size_class_limit(size_t class)
{
    return UINT64_C(8) << class;
}

struct totals {
    struct tally tally;
    uint64_t peak_bytes;
    uint64_t peak_time_ns;
};

/* Of a pool or a scope. */
struct named_totals {
    const char *name;
    struct totals totals;
};

typedef VECTOR(struct named_totals) named_totals_list;

/*
 * A tick is one turn of a program's main loop, which users know as a frame. Tick N is the one that
 * the Nth memtrace_frame ends. The first is not measured.
 */
struct tick_totals {
    uint64_t ended;
    uint64_t worst; /* the first with the most allocations, or 0 */
    uint64_t worst_allocations;
    uint64_t worst_frees;
};

static inline uint64_t ticks_measured(const struct tick_totals *ticks)
{
    return ticks->ended ? ticks->ended - 1 : 0;
}

struct tick_figures {
    uint64_t allocations; /* in all measured ticks together */
    uint64_t frees;
    uint64_t worst_allocations; /* in the worst tick of the process */
};

/* Copies or conversions of one kind, between two origins. Each name may be NULL. */
struct adaptation_figures {
    const char *what;
    const char *from;
    const char *to;
    uint64_t count;
    uint64_t bytes;
};

/* Of the estimates in sampled mode, and else 0. */
struct variances {
    double allocations;
    double allocated_bytes;
    double live_bytes;
    double bytes_at_peak;
};

struct site_figures {
    struct tally tally;
    struct variances variances;
    uint64_t bytes_at_peak; /* live here when its heap, mapped total or pool peaked */
    uint64_t temporary;     /* freed before its thread allocated again */
    struct tick_figures in_ticks;
};

/* The figures of one process. A ledger, its summary and a profile each hold one set. */
struct process_figures {
    uint64_t dropped_events;
    uint64_t untracked_frees;
    uint64_t rss_bytes;
    uint64_t hidden_bytes; /* live at the sites that a filter has left out */
    uint64_t pause_ns;     /* how long its scan kept it still */
    /* The totals of the pools' classes are sums of sites, whose peaks differ in time. */
    struct totals totals[STORAGE_COUNT];
    struct tick_totals ticks;
    struct growth_clock clock;
};

enum reachability {
    REACH_LOST,
    REACH_INDIRECT,
    REACH_POSSIBLE,
    REACH_REACHABLE,
    REACH_SUPPRESSED,
    REACH_UNJUDGED, /* nothing points to it, but that proves no leak of this process */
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
    FINDING_USE_AFTER_CLOSE,
    FINDING_ESCAPED,
    FINDING_KIND_COUNT,
};

/* Repeats with the same stacks and labels are counted; the rest describes the first. */
struct finding_figures {
    enum finding_kind kind;
    uint64_t count;
    uint64_t address;
    uint64_t block_address; /* 0, like the two below, where no block is involved */
    uint64_t size;
    uint64_t block_id;
    uint64_t bytes; /* of all the blocks that escaped */
    struct labels labels;
    const char *given_pool; /* that was told to free it */
};

static inline void tally_merge(struct tally *sum, const struct tally *part)
{
    sum->allocations += part->allocations;
    sum->frees += part->frees;
    sum->allocated_bytes += part->allocated_bytes;
    sum->live_blocks += part->live_blocks;
    sum->live_bytes += part->live_bytes;
    sum->cancelled += part->cancelled;
}

static inline void site_figures_add(struct site_figures *sum, const struct site_figures *part)
{
    tally_merge(&sum->tally, &part->tally);
    sum->bytes_at_peak += part->bytes_at_peak;
    sum->temporary += part->temporary;
    sum->in_ticks.allocations += part->in_ticks.allocations;
    sum->in_ticks.frees += part->in_ticks.frees;
    sum->in_ticks.worst_allocations += part->in_ticks.worst_allocations;
    sum->variances.allocations += part->variances.allocations;
    sum->variances.allocated_bytes += part->variances.allocated_bytes;
    sum->variances.live_bytes += part->variances.live_bytes;
    sum->variances.bytes_at_peak += part->variances.bytes_at_peak;
}
