#include "ledger/contents.h"

#include <malloc.h>

#include "ledger/annotations/annotations.h"

enum {
    TRIM_EVERY = 1 << 15,
    SMALLEST_UNMAPPED = 1 << 16,
};

struct listing {
    const struct heap_blocks *blocks;
    const struct mappings *mappings;
    const struct annotations *annotations;
    struct ledger_contents *contents;
    bool consume;
    size_t trimmed_at;
};

/* An allocator gives large blocks back to the kernel, and anything may be mapped there since. */
static bool is_surely_unused(const struct mappings *mappings, const struct block *closed)
{
    return closed->size < SMALLEST_UNMAPPED && !range_table_find(&mappings->own, closed->address);
}

static void list_block(void *context, const struct block *block)
{
    struct listing *listing = context;
    struct ledger_contents *contents = listing->contents;

    if (block->live && heap_blocks_is_allocators_own(listing->blocks, block))
        vector_push(&contents->allocators_blocks, block->address);
    if (block->live && listing->annotations &&
        annotations_is_ignored(listing->annotations, block->id))
        vector_push(&contents->ignored, block->address);
    if (block->live)
        vector_push(&contents->blocks,
                    (struct listed_block){block->address, block->size, block->site,
                                          block->id <= listing->blocks->journal->inherited_id});
    else if (!contents->seen_all && is_surely_unused(listing->mappings, block))
        vector_push(&contents->freed, (struct span){block->address, block->address + block->size});
    /* The list takes the place of the table, instead of adding to memtrace's peak. */
    if (listing->consume && contents->blocks.count >
                                listing->trimmed_at + TRIM_EVERY + contents->blocks.capacity / 16) {
        malloc_trim(0);
        listing->trimmed_at = contents->blocks.count;
    }
}

static void list_range(void *context, const struct mapping *mapping __attribute__((unused)),
                       uint64_t start, uint64_t end)
{
    vector_push((span_list *)context, (struct span){start, end});
}

struct mapping_listing {
    mapping_list *list;
    uint64_t inherited_id;
};

/* Once a part of a reservation has been mapped anew, the pointer to it may lead only into that. */
static void list_mapping(void *context, const struct mapping *mapping, uint64_t start, uint64_t end)
{
    const struct mapping_listing *listing = context;
    bool is_whole = start == mapping->address && end - start >= mapping->size;
    bool may_be_lost =
        is_whole && !mapping->needs_no_pointer && mapping->id > listing->inherited_id;

    vector_push(listing->list,
                (struct listed_mapping){{start, end}, mapping->id, mapping->site, may_be_lost});
}

struct ledger_contents contents_list_mappings(const struct mappings *mappings)
{
    const struct journal *journal = mappings->journal;
    struct ledger_contents contents = {.site_count = (uint32_t)journal->accounts.sites.count,
                                       .seen_all = journal->seen_all,
                                       .dropped = journal->figures.dropped_events > 0};

    range_table_visit(&mappings->own, list_mapping,
                      &(struct mapping_listing){&contents.mappings, mappings->inherited_id});
    return contents;
}

/* A block that is a part of another, or is held elsewhere, needs no pointer of its own. */
static void list_pooled(struct ledger_contents *contents, const struct annotations *annotations,
                        const struct journal *journal)
{
    any_block_list all = {0};

    if (annotations_know_pools(annotations))
        annotations_list_pool_blocks(annotations, &all);
    VECTOR_FOR_EACH(block, &all) {
        if (journal_site(journal, block->site)->storage != STORAGE_POOLED ||
            (block->address + block->size) >> ARCH_WIDE_ADDRESS_BITS)
            continue;
        vector_push(&contents->pooled,
                    (struct listed_block){block->address, block->size, block->site,
                                          block->id <= journal->inherited_id});
        if (annotations_is_ignored(annotations, block->id))
            vector_push(&contents->ignored_in_pools, block->address);
    }
    vector_free(&all);
}

void contents_add_blocks(struct ledger_contents *contents, struct heap_blocks *blocks,
                         const struct mappings *mappings, const struct annotations *annotations,
                         bool consume)
{
    struct listing listing = {blocks, mappings, annotations, contents, consume, 0};

    vector_reserve(&contents->blocks, blocks->live_count);
    block_table_visit_in_order(&blocks->table, list_block, &listing, consume);
    if (annotations)
        list_pooled(contents, annotations, blocks->journal);
    range_table_visit(&mappings->allocators, list_range, &contents->allocator_memory);
}

void ledger_contents_free(struct ledger_contents *contents)
{
    vector_free(&contents->blocks);
    vector_free(&contents->pool_blocks);
    vector_free(&contents->allocators_blocks);
    vector_free(&contents->pooled);
    vector_free(&contents->ignored);
    vector_free(&contents->ignored_in_pools);
    vector_free(&contents->freed);
    vector_free(&contents->mappings);
    vector_free(&contents->touches);
    vector_free(&contents->allocator_memory);
}
