/*
 * What the ledgers of one run have in common: limits, labels, and the peak of all heaps together.
 */
#pragma once

#include "base/vector.h"
#include "ledger/heap/label_store.h"
#include "model/estimate.h"

struct ledger_limits {
    size_t live_blocks;
    size_t closed_blocks;
    size_t mapping_pieces;
    size_t sites;
    size_t findings;
    size_t threads;
    size_t names; /* this and the next count for the whole run, the others for each process */
    size_t tags;
    size_t pool_blocks;
    size_t adaptations;
};

extern const struct ledger_limits ledger_default_limits;

enum ledger_limit {
    LIMIT_BLOCKS,
    LIMIT_MAPPINGS,
    LIMIT_SITES,
    LIMIT_FINDINGS,
    LIMIT_THREADS,
    LIMIT_NAMES,
    LIMIT_TAGS,
    LIMIT_POOL_BLOCKS,
    LIMIT_ADAPTATIONS,
    LIMIT_CLOSED,
    LIMIT_COUNT,
};

struct ledger_group {
    struct ledger_limits limits;
    struct sampling sampling;
    uint64_t widest_interval;  /* to which a process was widened, or 0 */
    struct label_store labels; /* which the caller frees */
    uint64_t heap_bytes;       /* of all running processes */
    uint64_t peak_bytes;
};

static inline void group_add_heap_bytes(struct ledger_group *group, uint64_t bytes)
{
    group->heap_bytes += bytes;
    if (group->heap_bytes > group->peak_bytes)
        group->peak_bytes = group->heap_bytes;
}

/* Adds a note for each limit that was reached. */
void group_describe_limits(const struct ledger_group *group, const bool reached[LIMIT_COUNT],
                           string_list *notes);
