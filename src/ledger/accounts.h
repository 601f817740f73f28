/* Totals, per-site figures and peaks of one process. Zeroed accounts are empty. */
#pragma once

#include "base/vector.h"
#include "base/word_map.h"
#include "ledger/estimate.h"
#include "ledger/event.h"
#include "ledger/growth.h"

struct site {
    struct stack_id stack;
    enum storage storage;
    struct site_figures figures;
    /*
     * A new peak copies nothing. A site that has not changed since the peak still holds what it
     * held then, and notes that before its next change.
     */
    uint64_t peaks_noted;
    uint32_t id;              /* its first index, which it keeps when the accounts are settled */
    unsigned __int128 id_sum; /* of its live heap blocks */
    struct growth_history *history; /* NULL while all zeros */
};

struct accounts {
    struct totals totals[STORAGE_COUNT];
    uint64_t peak_count[STORAGE_COUNT];
    VECTOR(struct site) sites;
    struct word_map site_indexes;
    size_classes sizes;
};

/* Past `site_limit`, new stacks share one site without a stack. */
uint32_t accounts_site(struct accounts *accounts, struct stack_id stack, enum storage storage,
                       size_t site_limit);
/* `size` is that of the block itself. A weight has no blocks while a part of a mapping remains. */
void accounts_add(struct accounts *accounts, uint32_t index, uint64_t size, struct weight weight,
                  uint64_t time_ns);
void accounts_subtract(struct accounts *accounts, uint32_t index, uint64_t size,
                       struct weight weight);
struct site_figures accounts_figures(const struct accounts *accounts, uint32_t index);

/* The accounts of a forked child: the same sites and live blocks, and no past. */
void accounts_inherit(struct accounts *child, const struct accounts *parent, uint64_t time_ns);
/* Drops the sites that never held anything, which renumbers the rest. Ends all other use. */
void accounts_settle(struct accounts *accounts);
void accounts_free(struct accounts *accounts);
