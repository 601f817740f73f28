/* The figures that a ledger keeps and a profile carries. model/fields.h lists their members. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "model/fields.h"
#include "model/growth.h"
#include "model/labels.h"

enum storage {
    STORAGE_MALLOC,
    STORAGE_MAPPED,
    STORAGE_SHARED,  /* mappings of memfd and tmpfs files, and of System V */
    STORAGE_TOUCHED, /* no calls, but samples of first touches; they are in no total */
    STORAGE_POOLED,  /* these three are in the order of memtrace.h */
    STORAGE_INLINE,
    STORAGE_FOREIGN,
    STORAGE_COUNT,
};

/* A pool's blocks may lie in the heap or in a mapping, so they are never added to those. */
static inline bool storage_is_pool(enum storage storage)
{
    return storage >= STORAGE_POOLED;
}

static inline bool storage_is_mapping(enum storage storage)
{
    return storage == STORAGE_MAPPED || storage == STORAGE_SHARED;
}

struct tally {
    TALLY_FIELDS(FIELD_DECLARE)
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
    PEAK_FIELDS(FIELD_DECLARE)
};

/* The totals of a pool or a scope. */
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
    PROCESS_TICK_FIELDS(FIELD_DECLARE)
};

static inline uint64_t ticks_measured(const struct tick_totals *ticks)
{
    return ticks->ended ? ticks->ended - 1 : 0;
}

struct tick_figures {
    SITE_TICK_FIELDS(FIELD_DECLARE)
};

/* Copies or conversions of one kind, between two origins. Each name may be NULL. */
struct adaptation_figures {
    const char *what;
    const char *from;
    const char *to;
    uint64_t count;
    uint64_t bytes;
};

/* The variances of a site's estimates in sampled mode. In exact mode they are 0. */
struct variances {
    VARIANCE_FIELDS(FIELD_DECLARE_DOUBLE)
};

struct site_figures {
    struct tally tally;
    struct variances variances;
    struct tick_figures in_ticks;
    SITE_FIELDS(FIELD_DECLARE)
};

/* What a look at the process's pages has found out about a site. */
struct site_residence {
    bool is_known;
    uint64_t untouched_bytes; /* the live bytes that are not resident */
    SITE_RESIDENCE_FIELDS(FIELD_DECLARE)
};

/* The figures of one process. A ledger, its summary and a profile each hold one set. */
struct process_figures {
    /* The totals of the pools' classes are sums of sites, whose peaks differ in time. */
    struct totals totals[STORAGE_COUNT];
    struct tick_totals ticks;
    struct growth_clock clock;
    PROCESS_FIELDS(FIELD_DECLARE, FIELD_SKIP)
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

/* A verdict can have bytes and no block, as when a block has grown since the scan. */
static inline bool scan_has_verdict(const struct scan_figures *scan, enum reachability verdict)
{
    return scan->amounts[verdict].blocks || scan->amounts[verdict].bytes;
}

static inline bool scan_is_empty(const struct scan_figures *scan)
{
    for (int i = 0; i < REACH_COUNT; i++) {
        if (scan_has_verdict(scan, (enum reachability)i))
            return false;
    }
    return true;
}

static inline uint64_t scan_leaked_bytes(const struct scan_figures *scan)
{
    return scan->amounts[REACH_LOST].bytes + scan->amounts[REACH_INDIRECT].bytes;
}

struct timeline_point {
    uint64_t time_ns;
    uint64_t heap_bytes;
    uint64_t mapped_bytes;
    uint64_t rss_bytes;    /* 0 if unknown */
    uint64_t object_bytes; /* Python's */
};

static inline uint64_t timeline_point_heap(const struct timeline_point *point)
{
    return point->heap_bytes + point->object_bytes;
}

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
    /* For a mismatch: the two functions, or else the two allocators. */
    const char *allocated_by;
    const char *freed_by;
    uint64_t freed_size; /* what a sized delete was told, if that was the mistake */
};

/* These add each field whose kind adds up. A sum of peaks is not the peak of the sum. */
void tally_merge(struct tally *sum, const struct tally *part);
void totals_merge(struct totals *sum, const struct totals *part);
void totals_add_site(struct totals *sum, const struct site_figures *site);
void site_figures_add(struct site_figures *sum, const struct site_figures *part);
void site_residence_add(struct site_residence *sum, const struct site_residence *part);
void process_figures_add(struct process_figures *sum, const struct process_figures *part);

/* Whether a stream that has sent `left` must send `right`. */
bool site_figures_differ(const struct site_figures *left, const struct site_figures *right);
bool process_figures_differ(const struct process_figures *left,
                            const struct process_figures *right);

/* These make each moment later, for a profile whose clock began `shift_ns` earlier. */
void totals_shift(struct totals *totals, uint64_t shift_ns);
void site_figures_shift(struct site_figures *figures, uint64_t shift_ns);
void process_figures_shift(struct process_figures *figures, uint64_t shift_ns);
