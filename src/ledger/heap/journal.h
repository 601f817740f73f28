/*
 * Where every block of a process is recorded, whether it is malloc's or a pool's. The journal gives
 * it a site, counts it in the accounts and tells the observer. It also notes how complete that
 * record is. It keeps no addresses, so it stays when the process has ended.
 */
#pragma once

#include "ledger/heap/accounts.h"
#include "ledger/heap/group.h"
#include "model/figures.h"
#include "model/occurrence.h"

/* Heap blocks from this id on were sampled at a wider interval than the run's. */
struct widening {
    uint64_t first_id;
    uint64_t interval;
};

enum {
    JOURNAL_MAX_WIDENINGS = 32
};

struct journal {
    struct ledger_group *group;
    struct accounts accounts;
    struct process_figures figures; /* without the totals and the clock, which a summary adds */

    /* Blocks are numbered in the order of their allocation. */
    uint64_t last_id;
    uint64_t inherited_id; /* blocks up to this one came from the parent */

    VECTOR(struct widening) widenings;
    uint64_t thinned; /* the samples that came from a narrower interval */

    uint32_t objects_book; /* the index of the pool of Python's objects plus one, or 0 */

    bool seen_all; /* every call since the process started */
    uint32_t gaps; /* the number of places where events were dropped */
    bool reached[LIMIT_COUNT];

    struct observer observer;
    const struct event *event; /* the one that is being applied, or NULL */
    uint64_t time_ns;          /* of the latest event that had a time */
};

/* The site as it was stored. Its figures may be out of date; accounts_present_site has those. */
static inline const struct site *journal_site(const struct journal *journal, uint32_t index)
{
    return accounts_site(&journal->accounts, index);
}

static inline struct labels journal_labels(const struct journal *journal, uint32_t site)
{
    return label_store_get(&journal->group->labels, journal_site(journal, site)->labels);
}

static inline const struct tally *journal_tally(const struct journal *journal, enum storage storage)
{
    return &journal->accounts.books[storage].totals.tally;
}

static inline struct tally journal_objects(const struct journal *journal)
{
    return journal->objects_book
               ? journal->accounts.pools.items[journal->objects_book - 1].totals.tally
               : (struct tally){0};
}

static inline bool journal_is_sampled(const struct journal *journal)
{
    return journal->group->sampling.interval != 0;
}

static inline bool journal_knows_every_block(const struct journal *journal)
{
    return journal->seen_all && !journal_is_sampled(journal);
}

/* Does nothing unless the interval is wider than the last. Returns false at the limit. */
bool journal_widen(struct journal *journal, uint64_t interval);
/*
 * Whether a heap block that was sampled at this interval is to be recorded. One from a narrower
 * interval than the present is kept only by chance, so that its weight is right.
 */
bool journal_takes_sample(struct journal *journal, const struct event *event);
struct weight journal_weigh_sample(const struct journal *journal, const struct any_block *block);

/* How many blocks and bytes this one stands for, which is more than itself if it is a sample. */
static inline struct weight journal_weigh(const struct journal *journal,
                                          const struct any_block *block)
{
    return journal_is_sampled(journal) ? journal_weigh_sample(journal, block)
                                       : (struct weight){.blocks = 1, .bytes = block->size};
}

/* `labels` may be NULL. Past the limit, new sites share one without stack, scope or tags. */
uint32_t journal_site_for(struct journal *journal, struct stack_id stack, enum storage storage,
                          const struct labels *labels);

/* Completes the occurrence from the event and from `block`, which may be NULL. */
void journal_tell(const struct journal *journal, struct occurrence occurrence,
                  const struct any_block *block);

static inline bool journal_is_observed(const struct journal *journal, enum occurrence_kind kind)
{
    return journal->observer.kinds >> kind & 1;
}

/* These two record that a block begins and that it ends, and return its weight. */
static inline struct weight journal_count(struct journal *journal, const struct any_block *block)
{
    struct weight weight = journal_weigh(journal, block);

    accounts_add(&journal->accounts, block, weight, journal->time_ns);
    if (journal_is_observed(journal, OCCURRENCE_ALLOC))
        journal_tell(journal,
                     (struct occurrence){OCCURRENCE_ALLOC,
                                         .stack = journal_site(journal, block->site)->stack},
                     block);
    return weight;
}

static inline struct weight journal_uncount(struct journal *journal, const struct any_block *block,
                                            struct stack_id stack, bool cancelled)
{
    struct weight weight = journal_weigh(journal, block);

    accounts_subtract(&journal->accounts, block, weight, cancelled);
    if (journal_is_observed(journal, OCCURRENCE_CLOSE))
        journal_tell(journal, (struct occurrence){OCCURRENCE_CLOSE, .stack = stack}, block);
    return weight;
}

/* Gives the new journal of a forked child its parent's sites and live blocks. */
void journal_inherit(struct journal *child, struct journal *parent, uint64_t last_mapping_id);
/* For when the process has ended. The figures stay, and its heap no longer counts for the group. */
void journal_settle(struct journal *journal);
void journal_free(struct journal *journal);
