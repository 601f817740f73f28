/*
 * The ledger of one process: events in; live blocks, totals, peaks and findings out. It does no
 * I/O and knows nothing of BPF.
 */
#pragma once

#include "base/arena.h"
#include "base/span.h"
#include "ledger/label_store.h"
#include "model/estimate.h"
#include "model/event.h"
#include "model/figures.h"
#include "model/growth.h"
#include "model/listed_block.h"
#include "model/occurrence.h"
#include "model/timeline.h"

struct ledger;

struct ledger_limits {
    size_t live_blocks;
    size_t closed_blocks;
    size_t mapping_pieces;
    size_t sites;
    size_t findings;
    size_t threads;
    size_t names; /* these two are of the whole run */
    size_t tags;
    size_t pool_blocks;
    size_t adaptations;
};

extern const struct ledger_limits ledger_default_limits;

/* Shared by the ledgers of one run. */
struct ledger_group {
    struct ledger_limits limits;
    struct sampling sampling;
    struct label_store labels; /* which the caller frees */
    uint64_t heap_bytes;       /* of all running processes */
    uint64_t peak_bytes;
};

struct ledger_finding {
    struct finding_figures figures;
    struct stack_id stack;
    struct stack_id allocated_at;
    struct stack_id freed_at;
};

struct ledger_adaptation {
    struct adaptation_figures figures;
    struct stack_id stack;
};

struct ledger_site {
    struct stack_id stack;
    enum storage storage;
    struct labels labels;
    struct site_figures figures;
    uint32_t id;                          /* as in a listed block */
    uint64_t age_ns;                      /* of its average live block, roughly */
    const struct growth_history *history; /* the summary's own; NULL if all zeros */
};

/* A copy of a ledger's state. Its cost is per site, not per block. */
struct ledger_summary {
    struct process_figures figures;
    named_totals_list pools;
    named_totals_list scopes;
    VECTOR(struct ledger_adaptation) adaptations;
    VECTOR(struct ledger_site) sites;
    struct arena histories;
    VECTOR(struct ledger_finding) findings;
    timeline_points timeline;
    size_classes sizes;
    string_list notes;
};

/* `from_start` says that no allocation came before the first event. */
struct ledger *ledger_create(struct ledger_group *group, bool from_start, uint64_t time_ns);
/*
 * The ledger of a forked child, which holds what its parent holds. The two share their tables until
 * either changes a part, so one thread must own both. They may end in any order.
 */
struct ledger *ledger_fork(struct ledger *parent, uint64_t time_ns);
void ledger_destroy(struct ledger *ledger);

void ledger_apply(struct ledger *ledger, const struct event *event);
void ledger_observe(struct ledger *ledger, struct observer observer);

/* Tells the observer of a live heap block that a scan has found lost. */
void ledger_tell_lost(struct ledger *ledger, uint64_t address);

/* A hint that an event for this address is on its way. */
void ledger_prefetch(const struct ledger *ledger, uint64_t address);

struct ledger_summary ledger_summarize(const struct ledger *ledger, uint64_t time_ns);
void ledger_summary_free(struct ledger_summary *summary);

struct ledger_contents {
    block_list blocks;          /* in order of address */
    any_block_list pool_blocks; /* only if asked for; in order of address, and outer ones first */
    VECTOR(uint64_t) allocators_blocks; /* the addresses of those that it has taken for itself */
    span_list allocator_memory;
    span_list mappings; /* the program's own */
    span_list freed;    /* listed only if some calls went unseen */
    bool seen_all;
    bool dropped;
};

/* `consume` frees what no other ledger shares of the block table, for when no event will follow. */
struct ledger_contents ledger_list_contents(struct ledger *ledger, bool consume, bool with_pools);
void ledger_contents_free(struct ledger_contents *contents);
struct heap_state ledger_heap_state(const struct ledger *ledger);
