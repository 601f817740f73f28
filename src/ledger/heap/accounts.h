/*
 * Totals, per-site figures and peaks of one process. Zeroed accounts are empty.
 *
 * A peak, a growth sample and a fork concern every site, but touch none. A site that has not
 * changed since one of them still holds what it held then, and catches up just before its next
 * change. So a parent and its children can share every site that they leave alone.
 */
#pragma once

#include "base/shared_map.h"
#include "base/word_map.h"
#include "ledger/heap/label_store.h"
#include "model/estimate.h"
#include "model/event.h"
#include "model/growth.h"
#include "model/listed_block.h"

struct site {
    struct stack_id stack;
    enum storage storage;
    struct labels_id labels;
    uint32_t pool;        /* its index, for a pool's storage */
    union heap_call call; /* what holds for each that has made one of its blocks */
    struct site_figures figures;
    uint64_t peaks_noted;      /* its book's count of peaks when it last caught up */
    uint64_t generation_noted; /* and the accounts' generation */
    uint32_t id;               /* its first index, which it keeps when the accounts are settled */
    uint32_t tick_index;       /* among the counts of this tick, if it is there */
    uint64_t worst_tick;       /* that its figures speak of */
    unsigned __int128 id_sum;  /* of its live blocks */
};

static const struct item_type site_type = {sizeof(struct site), NULL};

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
    WORD_MAP(struct known_index) pool_indexes;
    struct shared_array sites;
    struct shared_map site_indexes;
    uint64_t recent_key; /* of the site that was found last, or 0 */
    uint32_t recent_index;

    /*
     * Each sample and each fork begins a generation. A child counts on from its parent, so a site
     * whose generation is before the first still has the figures of an ancestor.
     */
    uint64_t generation;
    uint64_t first_generation;
    /* By site, up to its generation. One that is all zeros is left out. Not inherited. */
    WORD_MAP(struct known_history) histories;
    size_classes sizes;
    size_t dumped_sites; /* at most so many go into a dump, and memory is set aside for them */
};

#define ACCOUNTS_ABSENT UINT32_MAX

/* Each `find` may return ACCOUNTS_ABSENT. A site is known by its first three members. */
uint32_t accounts_find_pool(const struct accounts *accounts, const char *name);
uint32_t accounts_pool(struct accounts *accounts, const char *name);
uint32_t accounts_find_site(struct accounts *accounts, struct stack_id stack, enum storage storage,
                            struct labels_id labels);
uint32_t accounts_add_site(struct accounts *accounts, struct site site);

/* The site as it was stored, which may not have caught up. */
static inline const struct site *accounts_site(const struct accounts *accounts, uint32_t index)
{
    return shared_array_at(&accounts->sites, &site_type, index);
}

/* These two give the site as it is now. */
struct site accounts_present_site(const struct accounts *accounts, uint32_t index);
struct site *accounts_change_site(struct accounts *accounts, uint32_t index);

/* A weight has no blocks while a part of a mapping remains. */
void accounts_add(struct accounts *accounts, const struct any_block *block, struct weight weight,
                  uint64_t time_ns);
void accounts_subtract(struct accounts *accounts, const struct any_block *block,
                       struct weight weight, bool cancelled);

/*
 * Only right after accounts_subtract for a block of this site, which has made it ready to change.
 */
static inline void accounts_count_temporary(struct accounts *accounts, uint32_t index,
                                            struct weight weight)
{
    ((struct site *)accounts_site(accounts, index))->figures.temporary += weight.blocks;
}

/* Likewise, right after accounts_add or accounts_change_site. */
static inline void accounts_note_call(struct accounts *accounts, uint32_t index,
                                      union heap_call call)
{
    struct site *site = (struct site *)accounts_site(accounts, index);

    call.is_set = true;
    if (site->call.bits != call.bits)
        site->call = heap_call_merge(site->call, call);
}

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

/* Adds what each site holds now to its history. */
static inline void accounts_take_sample(struct accounts *accounts)
{
    accounts->generation++;
}

/* Returns false if the history is all zeros. */
bool accounts_history(const struct accounts *accounts, uint32_t index,
                      struct growth_history *history);
void accounts_drop_histories(struct accounts *accounts);

/* The accounts of a forked child: the same sites and live blocks, and no past. */
void accounts_inherit(struct accounts *child, struct accounts *parent, uint64_t last_id,
                      uint64_t last_mapping_id, uint64_t time_ns);
/* May drop the sites that never held anything, which renumbers the rest. Ends all changes. */
void accounts_settle(struct accounts *accounts);
void accounts_free(struct accounts *accounts);
