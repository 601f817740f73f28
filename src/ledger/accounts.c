#include "ledger/accounts.h"

struct site_index {
    uint64_t key;
    uint64_t index;
};

uint32_t accounts_site(struct accounts *accounts, struct stack_id stack, enum storage storage,
                       size_t site_limit)
{
    uint64_t storage_key = (uint64_t)(storage + 1) << 32;
    struct site_index *known =
        word_map_find(&accounts->site_indexes, sizeof(*known), storage_key | stack.value);

    if (known)
        return (uint32_t)known->index;
    if (accounts->sites.count >= site_limit)
        stack.value = 0;

    uint32_t known_count = accounts->site_indexes.count;
    known = word_map_obtain(&accounts->site_indexes, sizeof(*known), storage_key | stack.value);
    if (accounts->site_indexes.count > known_count) {
        known->index = accounts->sites.count;
        vector_push(
            &accounts->sites,
            (struct site){.stack = stack, .storage = storage, .id = (uint32_t)known->index});
    }
    return (uint32_t)known->index;
}

static void note_peak(struct site_figures *figures)
{
    figures->bytes_at_peak = figures->tally.live_bytes;
    figures->variances.bytes_at_peak = figures->variances.live_bytes;
}

static struct site *site_to_change(struct accounts *accounts, uint32_t index)
{
    struct site *site = &accounts->sites.items[index];

    if (site->peaks_noted != accounts->peak_count[site->storage]) {
        site->peaks_noted = accounts->peak_count[site->storage];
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

static void tally_subtract(struct tally *tally, struct weight weight)
{
    tally->frees += weight.blocks;
    tally->live_blocks -= weight.blocks;
    tally->live_bytes -= weight.bytes;
}

void accounts_add(struct accounts *accounts, uint32_t index, uint64_t size, struct weight weight,
                  uint64_t time_ns)
{
    struct site *site = site_to_change(accounts, index);
    struct totals *totals = &accounts->totals[site->storage];

    tally_add(&site->figures.tally, weight);
    tally_add(&totals->tally, weight);
    if (weight.block_variance) {
        site->figures.variances.allocations += weight.block_variance;
        site->figures.variances.allocated_bytes += weight.byte_variance;
        site->figures.variances.live_bytes += weight.byte_variance;
    }
    if (site->storage == STORAGE_MALLOC) {
        while (accounts->sizes.count <= size_class_of(size))
            vector_push(&accounts->sizes, (struct tally){0});
        tally_add(&accounts->sizes.items[size_class_of(size)], weight);
    }
    if (totals->tally.live_bytes > totals->peak_bytes) {
        totals->peak_bytes = totals->tally.live_bytes;
        totals->peak_time_ns = time_ns;
        accounts->peak_count[site->storage]++;
    }
}

void accounts_subtract(struct accounts *accounts, uint32_t index, uint64_t size,
                       struct weight weight)
{
    struct site *site = site_to_change(accounts, index);

    tally_subtract(&site->figures.tally, weight);
    if (weight.block_variance) {
        double left = site->figures.variances.live_bytes - weight.byte_variance;

        site->figures.variances.live_bytes = site->figures.tally.live_blocks && left > 0 ? left : 0;
    }
    tally_subtract(&accounts->totals[site->storage].tally, weight);
    if (site->storage == STORAGE_MALLOC)
        tally_subtract(&accounts->sizes.items[size_class_of(size)], weight);
}

struct site_figures accounts_figures(const struct accounts *accounts, uint32_t index)
{
    const struct site *site = &accounts->sites.items[index];
    struct site_figures figures = site->figures;

    if (site->peaks_noted != accounts->peak_count[site->storage])
        note_peak(&figures);
    return figures;
}

static struct tally live_part(const struct tally *tally)
{
    return (struct tally){.live_blocks = tally->live_blocks, .live_bytes = tally->live_bytes};
}

void accounts_inherit(struct accounts *child, const struct accounts *parent, uint64_t time_ns)
{
    *child = (struct accounts){.site_indexes =
                                   word_map_copy(&parent->site_indexes, sizeof(struct site_index))};
    for (size_t storage = 0; storage < STORAGE_COUNT; storage++) {
        struct tally live = live_part(&parent->totals[storage].tally);

        child->totals[storage] = (struct totals){live, live.live_bytes, time_ns};
        child->peak_count[storage] = 1;
    }
    VECTOR_FOR_EACH(class, &parent->sizes)
        vector_push(&child->sizes, live_part(class));
    vector_append(&child->sites, parent->sites.items, parent->sites.count);
    VECTOR_FOR_EACH(site, &child->sites) {
        site->figures =
            (struct site_figures){.tally = live_part(&site->figures.tally),
                                  .variances.live_bytes = site->figures.variances.live_bytes};
        site->peaks_noted = 0;
        site->history = NULL;
    }
}

void accounts_settle(struct accounts *accounts)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(site, &accounts->sites) {
        if (site->figures.tally.frees || site->figures.tally.live_blocks)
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
    word_map_free(&accounts->site_indexes);
}
