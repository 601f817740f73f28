#include "ledger/block_table.h"

enum {
    REGION_BITS = 17,
    DIGIT_BITS = 9,
    NEAR_BYTES = 4096,
    BLOCK_ALIGNMENT = 8,
};

struct region {
    uint64_t key;
    struct word_map blocks;
};

static uint64_t region_key(uint64_t address)
{
    return (address >> REGION_BITS) + 1;
}

static struct region *find_region(const struct block_table *table, uint64_t address)
{
    return word_map_find(&table->regions, sizeof(struct region), region_key(address));
}

struct block *block_table_find(const struct block_table *table, uint64_t address)
{
    const struct region *region = find_region(table, address);

    return region ? word_map_find(&region->blocks, sizeof(struct block), address) : NULL;
}

void block_table_prefetch(const struct block_table *table, uint64_t address)
{
    const struct region *region = find_region(table, address);

    if (region) {
        size_t home = word_map_home(&region->blocks, address);
        const char *record = (char *)word_map_at(&region->blocks, sizeof(struct block), home);

        __builtin_prefetch(record);
        __builtin_prefetch(record + 64);
    }
}

static void remove_block(struct block_table *table, uint64_t address)
{
    struct region *region = find_region(table, address);
    struct word_map *blocks = &region->blocks;

    word_map_remove(blocks, sizeof(struct block),
                    word_map_find(blocks, sizeof(struct block), address));
    if (!blocks->count) {
        word_map_free(blocks);
        word_map_remove(&table->regions, sizeof(*region), region);
    } else if (blocks->count < blocks->capacity / 8) {
        word_map_resize(blocks, sizeof(struct block), blocks->capacity / 2);
    }
}

static void history_remove(struct block_table *table, uint32_t index)
{
    struct closed_block *history = table->history.items;

    history[history[index].older].newer = history[index].newer;
    history[history[index].newer].older = history[index].older;
    history[index].older = table->unused_history;
    table->unused_history = index;
    table->closed_count--;
}

static uint32_t history_add(struct block_table *table, struct closed_block entry)
{
    uint32_t index = table->unused_history;

    if (!table->history.count)
        vector_push(&table->history, (struct closed_block){0});
    if (index) {
        table->unused_history = table->history.items[index].older;
    } else {
        index = (uint32_t)table->history.count;
        vector_push(&table->history, entry);
    }

    struct closed_block *history = table->history.items;
    entry.older = history[0].older;
    entry.newer = 0;
    history[index] = entry;
    history[entry.older].newer = index;
    history[0].older = index;
    table->closed_count++;
    return index;
}

static void forget_oldest(struct block_table *table)
{
    const struct closed_block *history = table->history.items;
    uint32_t oldest = history[0].newer;

    remove_block(table, history[oldest].address);
    history_remove(table, oldest);
    block_table_prefetch(table, history[history[0].newer].address);
}

struct block *block_table_obtain(struct block_table *table, uint64_t address)
{
    struct region *region = word_map_obtain(&table->regions, sizeof(*region), region_key(address));

    /* Maps that start at different sizes are not all at their emptiest together. */
    if (!region->blocks.capacity)
        word_map_resize(&region->blocks, sizeof(struct block), 4 + region->key % 4);

    struct block *block = word_map_obtain(&region->blocks, sizeof(*block), address);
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
        .address = block->address, .site = block->site, .closed_at = stack};

    block->site = history_add(table, entry);
    block->live = false;
    block->closed = true;
    if (table->closed_count > history_limit)
        forget_oldest(table);
}

const struct closed_block *block_table_history(const struct block_table *table,
                                               const struct block *closed)
{
    return &table->history.items[closed->site];
}

void block_table_forget_closed(struct block_table *table)
{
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
    struct block_cursor cursor = {0};
    const struct block *block;

    while ((block = block_table_next(table, &cursor)) && !holds_inside(block, address))
        continue;
    return block;
}

struct block *block_table_next(const struct block_table *table, struct block_cursor *cursor)
{
    for (;;) {
        struct block *block =
            cursor->blocks ? word_map_next(cursor->blocks, sizeof(*block), &cursor->next_block)
                           : NULL;

        if (block && block->live)
            return block;
        if (block)
            continue;

        struct region *region =
            word_map_next(&table->regions, sizeof(*region), &cursor->next_region);
        if (!region)
            return NULL;
        cursor->blocks = &region->blocks;
        cursor->next_block = 0;
    }
}

static int compare_regions(const void *left, const void *right)
{
    return ORDER((*(struct region *const *)left)->key, (*(struct region *const *)right)->key);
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
    VECTOR(struct region *) regions = {0};
    block_pointers blocks = {0};
    block_pointers spare = {0};
    void *record;

    for (size_t i = 0; (record = word_map_next(&table->regions, sizeof(struct region), &i));)
        vector_push(&regions, record);
    vector_sort(&regions, compare_regions);
    VECTOR_FOR_EACH(region, &regions) {
        blocks.count = 0;
        for (size_t i = 0; (record = word_map_next(&(*region)->blocks, sizeof(struct block), &i));)
            vector_push(&blocks, record);
        sort_by_digit(&spare, &blocks, 0);
        sort_by_digit(&blocks, &spare, DIGIT_BITS);
        VECTOR_FOR_EACH(block, &blocks)
            visitor(context, *block);
        if (consume)
            word_map_free(&(*region)->blocks);
    }
    vector_free(&regions);
    vector_free(&blocks);
    vector_free(&spare);
    if (consume)
        block_table_free(table);
}

void block_table_copy(struct block_table *copy, const struct block_table *table)
{
    struct region *region;

    *copy = (struct block_table){.regions = word_map_copy(&table->regions, sizeof(*region)),
                                 .unused_history = table->unused_history,
                                 .closed_count = table->closed_count};
    for (size_t i = 0; (region = word_map_next(&copy->regions, sizeof(*region), &i));)
        region->blocks = word_map_copy(&region->blocks, sizeof(struct block));
    vector_append(&copy->history, table->history.items, table->history.count);
}

void block_table_free(struct block_table *table)
{
    struct region *region;

    for (size_t i = 0; (region = word_map_next(&table->regions, sizeof(*region), &i));)
        word_map_free(&region->blocks);
    word_map_free(&table->regions);
    vector_free(&table->history);
    *table = (struct block_table){0};
}
