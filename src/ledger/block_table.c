#include "ledger/block_table.h"

enum {
    REGION_BITS = 15,
    DIGIT_BITS = 8,
    NEAR_BYTES = 4096,
    BLOCK_ALIGNMENT = 8,
};

struct region {
    uint64_t key;
    struct shard blocks;
};

static void share_region(void *region)
{
    owners_add(&((struct region *)region)->blocks.owners);
}

static const struct item_type block_type = {sizeof(struct block), NULL};
static const struct item_type region_type = {sizeof(struct region), share_region};
static const struct item_type closed_type = {sizeof(struct closed_block), NULL};

static void release_region(void *region, const void *context __attribute__((unused)))
{
    shard_free(&((struct region *)region)->blocks, &block_type, NULL);
}

static uint64_t region_key(uint64_t address)
{
    return (address >> REGION_BITS) + 1;
}

static bool is_recent(const struct block_table *table, uint64_t address)
{
    return table->recent && table->recent->key == region_key(address);
}

static inline const struct region *find_region(const struct block_table *table, uint64_t address)
{
    return is_recent(table, address)
               ? table->recent
               : shared_map_find(&table->regions, &region_type, region_key(address));
}

static struct region *make_recent(struct block_table *table, struct region *region)
{
    if (region && region->blocks.owners.count)
        shard_make_private(&region->blocks, &block_type);
    return table->recent = region;
}

static inline struct region *change_region(struct block_table *table, uint64_t address)
{
    if (is_recent(table, address))
        return table->recent;
    return make_recent(table,
                       shared_map_change(&table->regions, &region_type, region_key(address)));
}

static struct region *add_region(struct block_table *table, uint64_t address)
{
    struct region *region = shared_map_obtain(&table->regions, &region_type, region_key(address));

    /* Maps that start at different sizes are not all at their emptiest together. */
    word_map_resize(&region->blocks.map, sizeof(struct block), 4 + region->key % 4);
    return make_recent(table, region);
}

static inline const struct closed_block *history_at(const struct block_table *table, uint32_t index)
{
    return shared_array_at(&table->history, &closed_type, index);
}

static inline struct closed_block *history_change(struct block_table *table, uint32_t index)
{
    return shared_array_change(&table->history, &closed_type, index);
}

static bool is_forgotten(const struct block_table *table, const struct block *block)
{
    return block->closed && history_at(table, block->site)->era != table->era;
}

const struct block *block_table_find(const struct block_table *table, uint64_t address)
{
    const struct region *region = find_region(table, address);
    const struct block *block =
        region ? word_map_find(&region->blocks.map, sizeof(*block), address) : NULL;

    return block && !is_forgotten(table, block) ? block : NULL;
}

struct block *block_table_change(struct block_table *table, uint64_t address)
{
    struct region *region = change_region(table, address);
    struct block *block =
        region ? word_map_find(&region->blocks.map, sizeof(*block), address) : NULL;

    return block && block->live ? block : NULL;
}

void block_table_prefetch(const struct block_table *table, uint64_t address)
{
    const struct region *region = find_region(table, address);

    if (region) {
        size_t home = word_map_home(&region->blocks.map, address);
        const char *record = (char *)word_map_at(&region->blocks.map, sizeof(struct block), home);

        __builtin_prefetch(record);
        __builtin_prefetch(record + 64);
    }
}

static void remove_block(struct block_table *table, uint64_t address)
{
    struct region *region = change_region(table, address);
    struct word_map *blocks = &region->blocks.map;

    word_map_remove(blocks, sizeof(struct block),
                    word_map_find(blocks, sizeof(struct block), address));
    if (!blocks->count) {
        word_map_free(blocks);
        shared_map_remove(&table->regions, &region_type, region);
        table->recent = NULL;
    } else if (blocks->count < blocks->capacity / 8) {
        word_map_resize(blocks, sizeof(struct block), blocks->capacity / 2);
    }
}

static inline void history_remove(struct block_table *table, uint32_t index)
{
    struct closed_block *entry = history_change(table, index);

    *(entry->older ? &history_change(table, entry->older)->newer : &table->oldest_closed) =
        entry->newer;
    *(entry->newer ? &history_change(table, entry->newer)->older : &table->newest_closed) =
        entry->older;
    entry->older = table->unused_history;
    table->unused_history = index;
    table->closed_count--;
}

/* Entry 0 stays unused, since that index ends a list. */
static uint32_t history_grow(struct block_table *table)
{
    if (!table->history.count)
        shared_array_add(&table->history, &closed_type);
    shared_array_add(&table->history, &closed_type);
    return (uint32_t)table->history.count - 1;
}

static uint32_t history_add(struct block_table *table, struct closed_block closed)
{
    uint32_t index = table->unused_history ?: history_grow(table);
    struct closed_block *entry = history_change(table, index);

    table->unused_history = entry->older;
    closed.older = table->newest_closed;
    *entry = closed;
    *(closed.older ? &history_change(table, closed.older)->newer : &table->oldest_closed) = index;
    table->newest_closed = index;
    table->closed_count++;
    return index;
}

static void forget_oldest(struct block_table *table)
{
    remove_block(table, history_at(table, table->oldest_closed)->address);
    history_remove(table, table->oldest_closed);
    if (table->oldest_closed)
        block_table_prefetch(table, history_at(table, table->oldest_closed)->address);
}

struct block *block_table_obtain(struct block_table *table, uint64_t address)
{
    struct region *region = change_region(table, address) ?: add_region(table, address);
    struct block *block = word_map_obtain(&region->blocks.map, sizeof(*block), address);

    if (block->closed) {
        history_remove(table, block->site);
        *block = (struct block){.address = address};
    }
    return block;
}

void block_table_close(struct block_table *table, struct block *block, struct stack_id stack,
                       size_t history_limit)
{
    struct closed_block entry = {
        .address = block->address, .site = block->site, .closed_at = stack, .era = table->era};

    block->site = history_add(table, entry);
    block->live = false;
    block->closed = true;
    if (table->closed_count > history_limit)
        forget_oldest(table);
}

const struct closed_block *block_table_history(const struct block_table *table,
                                               const struct block *closed)
{
    return history_at(table, closed->site);
}

void block_table_forget_closed(struct block_table *table)
{
    /* Once the numbers run out, an old block could pass for a new one. */
    if (++table->era != 0)
        return;
    while (table->closed_count)
        forget_oldest(table);
}

static bool holds_inside(const struct block *block, uint64_t address)
{
    return block->address < address && address - block->address < block->size;
}

const struct block *block_table_find_near(const struct block_table *table, uint64_t address)
{
    uint64_t start = (address - 1) & ~(uint64_t)(BLOCK_ALIGNMENT - 1);

    for (; start && address - start <= NEAR_BYTES; start -= BLOCK_ALIGNMENT) {
        const struct block *block = block_table_find(table, start);

        if (block && block->live)
            return holds_inside(block, address) ? block : NULL;
    }
    return NULL;
}

const struct block *block_table_find_around(const struct block_table *table, uint64_t address)
{
    struct shared_map_cursor cursor = {0};
    const struct region *region;
    const struct block *block;

    while ((region = shared_map_next(&table->regions, &region_type, &cursor))) {
        for (size_t i = 0; (block = word_map_next(&region->blocks.map, sizeof(*block), &i));) {
            if (block->live && holds_inside(block, address))
                return block;
        }
    }
    return NULL;
}

static int compare_regions(const void *left, const void *right)
{
    return ORDER(((const struct region *)left)->key, ((const struct region *)right)->key);
}

typedef VECTOR(const struct block *) block_pointers;

/* One pass of a radix sort. Two of them cover a region's addresses. */
static void sort_by_digit(block_pointers *sorted, const block_pointers *blocks, unsigned shift)
{
    enum {
        DIGITS = 1 << DIGIT_BITS
    };
    uint32_t starts[DIGITS + 1] = {0};

    VECTOR_FOR_EACH(block, blocks)
        starts[((*block)->address >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    vector_reserve(sorted, blocks->count);
    sorted->count = blocks->count;
    VECTOR_FOR_EACH(block, blocks)
        sorted->items[starts[((*block)->address >> shift) % DIGITS]++] = *block;
}

void block_table_visit_in_order(struct block_table *table, block_visitor *visitor, void *context,
                                bool consume)
{
    VECTOR(struct region) regions = {0};
    struct shared_map_cursor cursor = {0};
    block_pointers blocks = {0};
    block_pointers spare = {0};
    const void *record;

    /* To consume the table, the list becomes an owner of each region, and the table lets go. */
    while ((record = shared_map_next(&table->regions, &region_type, &cursor))) {
        if (consume)
            share_region((void *)record);
        vector_push(&regions, *(const struct region *)record);
    }
    if (consume)
        shared_map_free(&table->regions, &region_type, release_region);
    vector_sort(&regions, compare_regions);
    VECTOR_FOR_EACH(region, &regions) {
        blocks.count = 0;
        for (size_t i = 0;
             (record = word_map_next(&region->blocks.map, sizeof(struct block), &i));) {
            if (!is_forgotten(table, record))
                vector_push(&blocks, record);
        }
        sort_by_digit(&spare, &blocks, 0);
        sort_by_digit(&blocks, &spare, DIGIT_BITS);
        VECTOR_FOR_EACH(block, &blocks)
            visitor(context, *block);
        if (consume)
            release_region(region, NULL);
    }
    vector_free(&regions);
    vector_free(&blocks);
    vector_free(&spare);
    if (consume)
        block_table_free(table);
}

void block_table_copy(struct block_table *copy, struct block_table *table)
{
    table->recent = NULL;
    *copy = *table;
    copy->regions = shared_map_copy(&table->regions);
    copy->history = shared_array_copy(&table->history);
}

void block_table_free(struct block_table *table)
{
    shared_map_free(&table->regions, &region_type, release_region);
    shared_array_free(&table->history, &closed_type, NULL, NULL);
    *table = (struct block_table){0};
}
