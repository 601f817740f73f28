#include "ledger/accounts.h"

struct known_index {
    uint64_t key;
    uint64_t index;
};

static uint32_t find_index(const struct word_map *indexes, uint64_t key)
{
    const struct known_index *known = word_map_find(indexes, sizeof(*known), key);

    return known ? (uint32_t)known->index : ACCOUNTS_ABSENT;
}

static uint32_t add_index(struct word_map *indexes, uint64_t key, size_t index)
{
    ((struct known_index *)word_map_obtain(indexes, sizeof(struct known_index), key))->index =
        index;
    return (uint32_t)index;
}

uint32_t accounts_find_pool(const struct accounts *accounts, const char *name)
{
    return find_index(&accounts->pool_indexes, (uintptr_t)name);
}

uint32_t accounts_pool(struct accounts *accounts, const char *name)
{
    uint32_t index = accounts_find_pool(accounts, name);

    if (index != ACCOUNTS_ABSENT)
        return index;
    vector_push(&accounts->pools, (struct book){.pool = name});
    return add_index(&accounts->pool_indexes, (uintptr_t)name, accounts->pools.count - 1);
}

static uint64_t site_key(struct stack_id stack, enum storage storage, struct labels_id labels)
{
    return (uint64_t)labels.value << 35 | (uint64_t)(storage + 1) << 32 | stack.value;
}

uint32_t accounts_find_site(const struct accounts *accounts, struct stack_id stack,
                            enum storage storage, struct labels_id labels)
{
    return find_index(&accounts->site_indexes, site_key(stack, storage, labels));
}

uint32_t accounts_add_site(struct accounts *accounts, struct site site)
{
    site.id = add_index(&accounts->site_indexes, site_key(site.stack, site.storage, site.labels),
                        accounts->sites.count);
    return vector_push(&accounts->sites, site).id;
}

static struct book *book_of(const struct accounts *accounts, const struct site *site)
{
    return storage_is_pool(site->storage) ? &accounts->pools.items[site->pool]
                                          : (struct book *)&accounts->books[site->storage];
}

static void note_peak(struct site_figures *figures)
{
    figures->bytes_at_peak = figures->tally.live_bytes;
    figures->variances.bytes_at_peak = figures->variances.live_bytes;
}

static struct site *site_to_change(struct accounts *accounts, uint32_t index)
{
    struct site *site = &accounts->sites.items[index];

    if (site->peaks_noted != book_of(accounts, site)->peak_count) {
        site->peaks_noted = book_of(accounts, site)->peak_count;
        note_peak(&site->figures);
    }
    return site;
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

struct site_figures accounts_figures(const struct accounts *accounts, uint32_t index)
{
    const struct site *site = &accounts->sites.items[index];
    struct site_figures figures = site->figures;

    if (site->peaks_noted != book_of(accounts, site)->peak_count)
        note_peak(&figures);
    return figures;
}

static struct tally live_part(const struct tally *tally)
{
    return (struct tally){.live_blocks = tally->live_blocks, .live_bytes = tally->live_bytes};
}

struct totals totals_inherited(const struct totals *totals, uint64_t time_ns)
{
    return (struct totals){live_part(&totals->tally), totals->tally.live_bytes, time_ns};
}

static struct book inherit_book(const struct book *book, uint64_t newest_id, uint64_t time_ns)
{
    return (struct book){totals_inherited(&book->totals, time_ns), 1, newest_id, book->pool};
}

void accounts_inherit(struct accounts *child, const struct accounts *parent, uint64_t last_id,
                      uint64_t last_mapping_id, uint64_t time_ns)
{
    *child = (struct accounts){
        .books = {inherit_book(&parent->books[STORAGE_MALLOC], last_id, time_ns),
                  inherit_book(&parent->books[STORAGE_MAPPED], last_mapping_id, time_ns)},
        .pool_indexes = word_map_copy(&parent->pool_indexes, sizeof(struct known_index)),
        .site_indexes = word_map_copy(&parent->site_indexes, sizeof(struct known_index)),
    };
    VECTOR_FOR_EACH(pool, &parent->pools)
        vector_push(&child->pools, inherit_book(pool, last_id, time_ns));
    VECTOR_FOR_EACH(class, &parent->sizes)
        vector_push(&child->sizes, live_part(class));
    vector_append(&child->sites, parent->sites.items, parent->sites.count);
    VECTOR_FOR_EACH(site, &child->sites) {
        site->figures =
            (struct site_figures){.tally = live_part(&site->figures.tally),
                                  .variances.live_bytes = site->figures.variances.live_bytes};
        site->peaks_noted = site->worst_frame = 0;
        site->history = NULL;
    }
}

void accounts_settle(struct accounts *accounts)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(site, &accounts->sites) {
        if (site_has_held_blocks(site))
            accounts->sites.items[kept++] = *site;
        else
            free(site->history);
    }
    accounts->sites.items = memory_resize(accounts->sites.items, kept, sizeof(struct site));
    accounts->sites.count = accounts->sites.capacity = kept;
    word_map_free(&accounts->site_indexes);
}

void accounts_free(struct accounts *accounts)
{
    VECTOR_FOR_EACH(site, &accounts->sites)
        free(site->history);
    vector_free(&accounts->sites);
    vector_free(&accounts->sizes);
    vector_free(&accounts->pools);
    word_map_free(&accounts->pool_indexes);
    word_map_free(&accounts->site_indexes);
}
