#include "ledger/heap/accounts.h"

#include <sys/param.h>

#include "base/budget.h"

enum {
    BYTES_TO_DUMP_A_SITE = 1000
};

struct known_index {
    uint64_t key;
    uint64_t index;
};

struct known_history {
    uint64_t key; /* the site's id plus one */
    struct growth_history *history;
};

static const struct item_type index_type = {sizeof(struct known_index), NULL};

uint32_t accounts_find_pool(const struct accounts *accounts, const char *name)
{
    const struct known_index *known = word_map_find(&accounts->pool_indexes, (uintptr_t)name);

    return known ? (uint32_t)known->index : ACCOUNTS_ABSENT;
}

uint32_t accounts_pool(struct accounts *accounts, const char *name)
{
    uint32_t index = accounts_find_pool(accounts, name);

    if (index != ACCOUNTS_ABSENT)
        return index;

    struct known_index *known = word_map_obtain(&accounts->pool_indexes, (uintptr_t)name);

    known->index = accounts->pools.count;
    vector_push(&accounts->pools, (struct book){.pool = name});
    return (uint32_t)known->index;
}

static uint64_t site_key(struct stack_id stack, enum storage storage, struct labels_id labels)
{
    return (uint64_t)labels.value << 35 | (uint64_t)(storage + 1) << 32 | stack.value;
}

uint32_t accounts_find_site(struct accounts *accounts, struct stack_id stack, enum storage storage,
                            struct labels_id labels)
{
    uint64_t key = site_key(stack, storage, labels);

    if (key != accounts->recent_key) {
        const struct known_index *known =
            shared_map_find(&accounts->site_indexes, &index_type, key);

        if (!known)
            return ACCOUNTS_ABSENT;
        accounts->recent_key = key;
        accounts->recent_index = (uint32_t)known->index;
    }
    return accounts->recent_index;
}

static void expect_in_dump(struct accounts *accounts, size_t sites)
{
    budget_set_aside(((ssize_t)sites - (ssize_t)accounts->dumped_sites) * BYTES_TO_DUMP_A_SITE);
    accounts->dumped_sites = sites;
}

uint32_t accounts_add_site(struct accounts *accounts, struct site site)
{
    struct known_index *known = shared_map_obtain(&accounts->site_indexes, &index_type,
                                                  site_key(site.stack, site.storage, site.labels));

    known->index = site.id = (uint32_t)accounts->sites.count;
    expect_in_dump(accounts, accounts->dumped_sites + 1);
    site.generation_noted = accounts->generation;
    *(struct site *)shared_array_add(&accounts->sites, &site_type) = site;
    return site.id;
}

static struct book *book_of(const struct accounts *accounts, const struct site *site)
{
    return storage_is_pool(site->storage) ? &accounts->pools.items[site->pool]
                                          : (struct book *)&accounts->books[site->storage];
}

static struct tally live_part(const struct tally *tally)
{
    return (struct tally){.live_blocks = tally->live_blocks, .live_bytes = tally->live_bytes};
}

/* A site that comes from an ancestor keeps its live blocks, and loses its past. */
static void note_fork(const struct accounts *accounts, struct site *site)
{
    if (site->generation_noted >= accounts->first_generation)
        return;
    site->figures =
        (struct site_figures){.tally = live_part(&site->figures.tally),
                              .variances.live_bytes = site->figures.variances.live_bytes};
    site->peaks_noted = site->worst_tick = 0;
    site->generation_noted = accounts->first_generation;
}

static inline void note_peak(const struct accounts *accounts, struct site *site)
{
    if (site->peaks_noted == book_of(accounts, site)->peak_count)
        return;
    site->peaks_noted = book_of(accounts, site)->peak_count;
    site->figures.bytes_at_peak = site->figures.tally.live_bytes;
    site->figures.variances.bytes_at_peak = site->figures.variances.live_bytes;
}

/* Returns the stored history, or NULL. */
static struct growth_history *find_history(const struct accounts *accounts, const struct site *site)
{
    const struct known_history *known = word_map_find(&accounts->histories, (uint64_t)site->id + 1);

    return known ? known->history : NULL;
}

static bool was_sampled_holding(const struct accounts *accounts, const struct site *site)
{
    return site->figures.tally.live_bytes && site->generation_noted < accounts->generation;
}

static void extend_history(const struct accounts *accounts, const struct site *site,
                           struct growth_history *history)
{
    growth_extend(history, site->generation_noted - accounts->first_generation,
                  accounts->generation - accounts->first_generation,
                  site->figures.tally.live_bytes);
}

/* Kept out of line, since few events are a site's first in a generation. */
__attribute__((noinline)) static void note_generations(struct accounts *accounts, struct site *site)
{
    struct growth_history *history = find_history(accounts, site);

    note_fork(accounts, site);
    if (!history && was_sampled_holding(accounts, site)) {
        struct known_history *known = word_map_obtain(&accounts->histories, (uint64_t)site->id + 1);

        history = known->history = memory_zeroed(1, sizeof(*history));
    }
    if (history)
        extend_history(accounts, site, history);
    site->generation_noted = accounts->generation;
}

SHARED_INLINE struct site *site_to_change(struct accounts *accounts, uint32_t index)
{
    struct site *site = shared_array_change(&accounts->sites, &site_type, index);

    if (site->generation_noted != accounts->generation)
        note_generations(accounts, site);
    note_peak(accounts, site);
    return site;
}

struct site *accounts_change_site(struct accounts *accounts, uint32_t index)
{
    return site_to_change(accounts, index);
}

struct site accounts_present_site(const struct accounts *accounts, uint32_t index)
{
    struct site site = *accounts_site(accounts, index);

    note_fork(accounts, &site);
    note_peak(accounts, &site);
    return site;
}

bool accounts_history(const struct accounts *accounts, uint32_t index,
                      struct growth_history *history)
{
    struct site site = accounts_present_site(accounts, index);
    const struct growth_history *stored = find_history(accounts, &site);

    if (!stored && !was_sampled_holding(accounts, &site))
        return false;
    *history = stored ? *stored : (struct growth_history){0};
    extend_history(accounts, &site, history);
    return true;
}

void accounts_drop_histories(struct accounts *accounts)
{
    WORD_MAP_FOR_EACH(known, &accounts->histories)
        free(known->history);
    word_map_free(&accounts->histories);
}

static void tally_add(struct tally *tally, struct weight weight)
{
    tally->allocations += weight.blocks;
    tally->allocated_bytes += weight.bytes;
    tally->live_blocks += weight.blocks;
    tally->live_bytes += weight.bytes;
}

void tally_subtract(struct tally *tally, struct weight weight, bool cancelled)
{
    *(cancelled ? &tally->cancelled : &tally->frees) += weight.blocks;
    tally->live_blocks -= weight.blocks;
    tally->live_bytes -= weight.bytes;
}

bool totals_add(struct totals *totals, struct weight weight, uint64_t time_ns)
{
    tally_add(&totals->tally, weight);
    if (totals->tally.live_bytes <= totals->peak_bytes)
        return false;
    totals->peak_bytes = totals->tally.live_bytes;
    totals->peak_time_ns = time_ns;
    return true;
}

void accounts_add(struct accounts *accounts, const struct any_block *block, struct weight weight,
                  uint64_t time_ns)
{
    struct site *site = site_to_change(accounts, block->site);
    struct book *book = book_of(accounts, site);

    tally_add(&site->figures.tally, weight);
    site->id_sum += (unsigned __int128)block->id * weight.blocks;
    if (weight.block_variance) {
        site->figures.variances.allocations += weight.block_variance;
        site->figures.variances.allocated_bytes += weight.byte_variance;
        site->figures.variances.live_bytes += weight.byte_variance;
    }
    if (site->storage == STORAGE_MALLOC) {
        while (accounts->sizes.count <= size_class_of(block->size))
            vector_push(&accounts->sizes, (struct tally){0});
        tally_add(&accounts->sizes.items[size_class_of(block->size)], weight);
    }
    if (totals_add(&book->totals, weight, time_ns)) {
        book->peak_count++;
        book->peak_id = block->id;
    }
}

/* Rounding must not leave a variance where no block is. */
static double less(double variance, double part, uint64_t amount_left)
{
    return amount_left && variance > part ? variance - part : 0;
}

void accounts_subtract(struct accounts *accounts, const struct any_block *block,
                       struct weight weight, bool cancelled)
{
    struct site *site = site_to_change(accounts, block->site);
    struct site_figures *figures = &site->figures;

    tally_subtract(&figures->tally, weight, cancelled);
    site->id_sum -= (unsigned __int128)block->id * weight.blocks;
    if (weight.block_variance)
        figures->variances.live_bytes =
            less(figures->variances.live_bytes, weight.byte_variance, figures->tally.live_blocks);
    tally_subtract(&book_of(accounts, site)->totals.tally, weight, cancelled);
    if (site->storage == STORAGE_MALLOC)
        tally_subtract(&accounts->sizes.items[size_class_of(block->size)], weight, false);
}

static void move_amount(uint64_t *from, uint64_t *to, uint64_t amount)
{
    *from -= amount;
    *to += amount;
}

void accounts_transfer(struct accounts *accounts, const struct any_block *block, uint32_t to,
                       struct weight weight, bool is_inherited)
{
    struct site *old_site = site_to_change(accounts, block->site);
    struct site *new_site = site_to_change(accounts, to);
    struct site_figures *old = &old_site->figures;
    struct site_figures *new = &new_site->figures;

#define MOVE(amount, part, variance, variance_part)                                                \
    (move_amount(&old->amount, &new->amount, (part)), new->variances.variance += (variance_part),  \
     old->variances.variance = less(old->variances.variance, (variance_part), old->amount))

    MOVE(tally.live_bytes, weight.bytes, live_bytes, weight.byte_variance);
    move_amount(&old->tally.live_blocks, &new->tally.live_blocks, weight.blocks);
    old_site->id_sum -= (unsigned __int128)block->id * weight.blocks;
    new_site->id_sum += (unsigned __int128)block->id * weight.blocks;
    if (block->id <= book_of(accounts, old_site)->peak_id)
        MOVE(bytes_at_peak, weight.bytes, bytes_at_peak, weight.byte_variance);
    if (!is_inherited) {
        MOVE(tally.allocations, weight.blocks, allocations, weight.block_variance);
        MOVE(tally.allocated_bytes, weight.bytes, allocated_bytes, weight.byte_variance);
    }
#undef MOVE
}

struct totals totals_inherited(const struct totals *totals, uint64_t time_ns)
{
    return (struct totals){live_part(&totals->tally), totals->tally.live_bytes, time_ns};
}

static struct book inherit_book(const struct book *book, uint64_t newest_id, uint64_t time_ns)
{
    return (struct book){totals_inherited(&book->totals, time_ns), 1, newest_id, book->pool};
}

void accounts_inherit(struct accounts *child, struct accounts *parent, uint64_t last_id,
                      uint64_t last_mapping_id, uint64_t time_ns)
{
    *child = (struct accounts){
        .books = {inherit_book(&parent->books[STORAGE_MALLOC], last_id, time_ns),
                  inherit_book(&parent->books[STORAGE_MAPPED], last_mapping_id, time_ns),
                  inherit_book(&parent->books[STORAGE_SHARED], last_mapping_id, time_ns)},
        .pool_indexes = word_map_copy(&parent->pool_indexes),
        .sites = shared_array_copy(&parent->sites),
        .site_indexes = shared_map_copy(&parent->site_indexes),
        .generation = parent->generation + 1,
        .first_generation = parent->generation + 1,
    };
    VECTOR_FOR_EACH(pool, &parent->pools)
        vector_push(&child->pools, inherit_book(pool, last_id, time_ns));
    VECTOR_FOR_EACH(class, &parent->sizes)
        vector_push(&child->sizes, live_part(class));

    uint64_t blocks = child->books[STORAGE_MALLOC].totals.tally.live_blocks +
                      child->books[STORAGE_MAPPED].totals.tally.live_blocks +
                      child->books[STORAGE_SHARED].totals.tally.live_blocks;

    VECTOR_FOR_EACH(pool, &child->pools)
        blocks += pool->totals.tally.live_blocks;
    expect_in_dump(child, MIN(blocks, parent->sites.count));
}

static bool has_held_blocks(const struct accounts *accounts, uint32_t index)
{
    const struct site *site = accounts_site(accounts, index);

    return site->generation_noted < accounts->first_generation ? site->figures.tally.live_blocks > 0
                                                               : site_has_held_blocks(site);
}

/*
 * Dropping sites means copying the others, which may have been shared until now. So it is done only
 * if most would go.
 */
void accounts_settle(struct accounts *accounts)
{
    struct shared_array kept = {0};
    size_t count = 0;

    shared_map_free(&accounts->site_indexes, &index_type, NULL);
    for (uint32_t i = 0; i < accounts->sites.count; i++)
        count += has_held_blocks(accounts, i);
    expect_in_dump(accounts, count);
    if (2 * count >= accounts->sites.count)
        return;
    for (uint32_t i = 0; i < accounts->sites.count; i++) {
        if (has_held_blocks(accounts, i))
            *(struct site *)shared_array_add(&kept, &site_type) = *accounts_site(accounts, i);
    }
    shared_array_free(&accounts->sites, &site_type, NULL, NULL);
    accounts->sites = kept;
}

void accounts_free(struct accounts *accounts)
{
    expect_in_dump(accounts, 0);
    accounts_drop_histories(accounts);
    shared_array_free(&accounts->sites, &site_type, NULL, NULL);
    shared_map_free(&accounts->site_indexes, &index_type, NULL);
    vector_free(&accounts->sizes);
    vector_free(&accounts->pools);
    word_map_free(&accounts->pool_indexes);
}
