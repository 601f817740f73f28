/* Totals, per-site figures and peaks of one process. Zeroed accounts are empty. */
#pragma once

#include "base/vector.h"
#include "base/word_map.h"
#include "ledger/estimate.h"
#include "ledger/event.h"
#include "ledger/growth.h"
#include "ledger/label_store.h"
#include "ledger/listed_block.h"

struct site {
    struct stack_id stack;
    enum storage storage;
    struct labels_id labels;
    uint32_t pool; /* its index, for a pool's storage */
    struct site_figures figures;
    /*
     * A new peak copies nothing. A site that has not changed since the peak still holds what it
     * held then, and notes that before its next change.
     */
    uint64_t peaks_noted;
    uint32_t id;              /* its first index, which it keeps when the accounts are settled */
    unsigned __int128 id_sum; /* of its live blocks */
    struct growth_history *history; /* NULL while all zeros */

    uint32_t frame_index; /* among the counts of this frame, if it is there */
    uint64_t worst_frame; /* that its figures speak of */
};

/* The heap, the mappings or a pool: what has a peak of its own. */
struct book {
    struct totals totals;
    uint64_t peak_count;
    uint64_t peak_id; /* of the newest block at the peak */
    const char *pool;
};

struct accounts {
    struct book books[STORAGE_POOLED];
    VECTOR(struct book) pools;
    struct word_map pool_indexes;
    VECTOR(struct site) sites;
    struct word_map site_indexes;
    size_classes sizes;
};

#define ACCOUNTS_ABSENT UINT32_MAX

/* Each `find` may return ACCOUNTS_ABSENT. A site is known by its first three members. */
uint32_t accounts_find_pool(const struct accounts *accounts, const char *name);
uint32_t accounts_pool(struct accounts *accounts, const char *name);
uint32_t accounts_find_site(const struct accounts *accounts, struct stack_id stack,
                            enum storage storage, struct labels_id labels);
uint32_t accounts_add_site(struct accounts *accounts, struct site site);

/* A weight has no blocks while a part of a mapping remains. */
void accounts_add(struct accounts *accounts, const struct any_block *block, struct weight weight,
                  uint64_t time_ns);
void accounts_subtract(struct accounts *accounts, const struct any_block *block,
                       struct weight weight, bool cancelled);

/* As if the block had always been at the other site, which is of the same book. */
void accounts_transfer(struct accounts *accounts, const struct any_block *block, uint32_t to,
                       struct weight weight, bool is_inherited);

/* Returns whether that is a new peak. */
bool totals_add(struct totals *totals, struct weight weight, uint64_t time_ns);
void tally_subtract(struct tally *tally, struct weight weight, bool cancelled);
struct totals totals_inherited(const struct totals *totals, uint64_t time_ns);

static inline bool site_has_held_blocks(const struct site *site)
{
    return site->figures.tally.frees || site->figures.tally.live_blocks ||
           site->figures.tally.cancelled;
}

struct site_figures accounts_figures(const struct accounts *accounts, uint32_t index);

/* The accounts of a forked child: the same sites and live blocks, and no past. */
void accounts_inherit(struct accounts *child, const struct accounts *parent, uint64_t last_id,
                      uint64_t last_mapping_id, uint64_t time_ns);
/* Drops the sites that never held anything, which renumbers the rest. Ends all other use. */
void accounts_settle(struct accounts *accounts);
void accounts_free(struct accounts *accounts);
