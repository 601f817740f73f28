#include "ledger/heap/block_table.h"

enum {
    DIGIT_BITS = 8,
    NEAR_BYTES = 4096,
    BLOCK_ALIGNMENT = 8,
};

_Static_assert(2 * DIGIT_BITS >= REGION_BITS, "a region is sorted in two passes");

static const struct item_type block_type = {sizeof(struct block), NULL};
static const struct item_type closed_type = {sizeof(struct closed_block), NULL};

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
    const struct word_table *region = region_table_find(&table->regions, address);
    const struct block *block = region ? word_table_find(region, sizeof(*block), address) : NULL;

    return block && !is_forgotten(table, block) ? block : NULL;
}

struct block *block_table_change(struct block_table *table, uint64_t address)
{
    struct word_table *region = region_table_change(&table->regions, &block_type, address);
    struct block *block = region ? word_table_find(region, sizeof(*block), address) : NULL;

    return block && block->live ? block : NULL;
}

void block_table_prefetch(const struct block_table *table, uint64_t address)
{
    const struct word_table *region = region_table_find(&table->regions, address);

    if (region && region->count) {
        size_t home = word_table_home(region, address);
        const char *record = (char *)word_table_at(region, sizeof(struct block), home);

        __builtin_prefetch(record);
        __builtin_prefetch(record + 64);
    }
}

void block_table_remove(struct block_table *table, uint64_t address)
{
    struct word_table *blocks = region_table_change(&table->regions, &block_type, address);

    word_table_remove(blocks, sizeof(struct block),
                      word_table_find(blocks, sizeof(struct block), address));
    if (!blocks->count)
        region_table_remove(&table->regions, address);
    else if (blocks->count < blocks->capacity / 8)
        word_table_resize(blocks, sizeof(struct block), blocks->capacity / 2);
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

static inline uint32_t history_add(struct block_table *table, const struct block *block,
                                   struct stack_id closed_at)
{
    uint32_t index = table->unused_history ?: history_grow(table);
    struct closed_block *entry = history_change(table, index);
    uint32_t older = table->newest_closed;

    table->unused_history = entry->older;
    *entry =
        (struct closed_block){block->address, block->site, closed_at, older, .era = table->era};
    *(older ? &history_change(table, older)->newer : &table->oldest_closed) = index;
    table->newest_closed = index;
    table->closed_count++;
    return index;
}

static void forget_oldest(struct block_table *table)
{
    block_table_remove(table, history_at(table, table->oldest_closed)->address);
    history_remove(table, table->oldest_closed);
    if (table->oldest_closed)
        block_table_prefetch(table, history_at(table, table->oldest_closed)->address);
}

struct block *block_table_obtain(struct block_table *table, uint64_t address)
{
    struct word_table *region = region_table_change(&table->regions, &block_type, address);

    if (!region || !region->count)
        region = region_table_add(&table->regions, &block_type, address);

    struct block *block = word_table_obtain(region, sizeof(*block), address);

    if (block->closed) {
        history_remove(table, block->site);
        *block = (struct block){.address = address};
    }
    return block;
}

void block_table_close(struct block_table *table, struct block *block, struct stack_id stack,
                       size_t history_limit)
{
    block->site = history_add(table, block, stack);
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
    struct region_cursor cursor = {0};
    const struct word_table *region;
    const struct block *block;

    while ((region = region_table_next(&table->regions, &cursor))) {
        for (size_t i = 0; (block = word_table_next(region, sizeof(*block), &i));) {
            if (block->live && holds_inside(block, address))
                return block;
        }
    }
    return NULL;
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

struct visit {
    const struct block_table *table;
    block_visitor *visitor;
    void *context;
    block_pointers blocks;
    block_pointers spare;
};

static void visit_region(void *context, const struct word_table *region)
{
    struct visit *visit = context;
    const struct block *found;

    visit->blocks.count = 0;
    for (size_t i = 0; (found = word_table_next(region, sizeof(*found), &i));) {
        if (!is_forgotten(visit->table, found))
            vector_push(&visit->blocks, found);
    }
    if (visit->blocks.count > 1) {
        sort_by_digit(&visit->spare, &visit->blocks, 0);
        sort_by_digit(&visit->blocks, &visit->spare, DIGIT_BITS);
    }
    VECTOR_FOR_EACH(block, &visit->blocks)
        visit->visitor(visit->context, *block);
}

void block_table_visit_in_order(struct block_table *table, block_visitor *visitor, void *context,
                                bool consume)
{
    struct visit visit = {.table = table, .visitor = visitor, .context = context};

    region_table_visit_in_order(&table->regions, visit_region, &visit, consume);
    vector_free(&visit.blocks);
    vector_free(&visit.spare);
    if (consume)
        block_table_free(table);
}

void block_table_copy(struct block_table *copy, struct block_table *table)
{
    *copy = *table;
    copy->regions = region_table_copy(&table->regions);
    copy->history = shared_array_copy(&table->history);
}

void block_table_free(struct block_table *table)
{
    region_table_free(&table->regions);
    shared_array_free(&table->history, &closed_type, NULL, NULL);
    *table = (struct block_table){0};
}
