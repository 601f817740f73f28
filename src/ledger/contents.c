/* Lists a ledger's blocks and the allocator's mappings, for a scan. */
#include <malloc.h>

#include "ledger/annotations.h"

enum {
    TRIM_EVERY = 1 << 15,
    SMALLEST_UNMAPPED = 1 << 16,
};

struct listing {
    const struct ledger *ledger;
    struct ledger_contents *contents;
    bool consume;
    size_t trimmed_at;
};

/* An allocator gives large blocks back to the kernel, and anything may be mapped there since. */
static bool is_surely_unused(const struct ledger *ledger, const struct block *closed)
{
    return closed->size < SMALLEST_UNMAPPED &&
           !range_table_find(&ledger->tables->ranges, closed->address);
}

static void list_block(void *context, const struct block *block)
{
    struct listing *listing = context;
    struct ledger_contents *contents = listing->contents;

    if (block->live &&
        word_map_find(&listing->ledger->tables->allocators_sites, (uint64_t)block->site + 1))
        vector_push(&contents->allocators_blocks, block->address);
    if (block->live)
        vector_push(&contents->blocks,
                    (struct listed_block){block->address, block->size, block->site,
                                          block->id <= listing->ledger->inherited_id});
    else if (!contents->seen_all && is_surely_unused(listing->ledger, block))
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

static int compare_pool_blocks(const void *left, const void *right)
{
    const struct any_block *a = left;
    const struct any_block *b = right;

    return ORDER(a->address, b->address) ?: ORDER(b->size, a->size) ?: ORDER(a->id, b->id);
}

static void list_pool_blocks(const struct pool_table *table, any_block_list *blocks)
{
    for (uint32_t pool = 0; pool < table->newest.count; pool++) {
        for (const struct pool_block *each = pool_table_newest(table, pool); each;
             each = pool_table_older(table, each))
            vector_push(blocks, each->block);
    }
    vector_sort(blocks, compare_pool_blocks);
}

struct ledger_contents ledger_list_contents(struct ledger *ledger, bool consume, bool with_pools)
{
    struct ledger_contents contents = {.seen_all = ledger->seen_all,
                                       .dropped = ledger->figures.dropped_events > 0};
    struct listing listing = {ledger, &contents, consume, 0};

    vector_reserve(&contents.blocks, ledger_tally(ledger, STORAGE_MALLOC)->live_blocks);
    block_table_visit_in_order(&ledger->tables->blocks, list_block, &listing, consume);
    range_table_visit(&ledger->tables->allocator_ranges, list_range, &contents.allocator_memory);
    range_table_visit(&ledger->tables->ranges, list_range, &contents.mappings);
    if (with_pools && ledger->annotations)
        list_pool_blocks(&ledger->annotations->pools, &contents.pool_blocks);
    if (consume) {
        ledger->seen_all = false;
        malloc_trim(0);
    }
    return contents;
}

struct heap_state ledger_heap_state(const struct ledger *ledger)
{
    const struct tally *tally = ledger_tally(ledger, STORAGE_MALLOC);
    struct heap_state state = {.blocks = ledger->live_entries,
                               .allocations = tally->allocations,
                               .changes = tally->allocations + tally->frees + ledger->gaps};

    WORD_MAP_FOR_EACH(thread, &ledger->tables->threads)
        state.is_resizing |= thread->realloc.address != 0;
    return state;
}

void ledger_contents_free(struct ledger_contents *contents)
{
    vector_free(&contents->blocks);
    vector_free(&contents->pool_blocks);
    vector_free(&contents->allocators_blocks);
    vector_free(&contents->freed);
    vector_free(&contents->mappings);
    vector_free(&contents->allocator_memory);
}
