#include "ledger/block_table.h"

enum {
    NEAR_BYTES = 4096,
    BLOCK_ALIGNMENT = 8,
};

/* A map places a key by the upper half of its hash, so the shard comes from the lower half. */
static size_t shard_index(uint64_t address)
{
    return (word_hash(address) >> 24) % BLOCK_SHARDS;
}

struct block *block_table_find(const struct block_table *table, uint64_t address)
{
    return word_map_find(&table->shards[shard_index(address)], sizeof(struct block), address);
}

void block_table_prefetch(const struct block_table *table, uint64_t address)
{
    const struct word_map *shard = &table->shards[shard_index(address)];

    if (shard->records) {
        const char *home =
            (char *)word_map_at(shard, sizeof(struct block), word_map_home(shard, address));

        __builtin_prefetch(home);
        __builtin_prefetch(home + 64);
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
    uint64_t address = history[oldest].address;

    word_map_remove(&table->shards[shard_index(address)], sizeof(struct block),
                    block_table_find(table, address));
    history_remove(table, oldest);
    block_table_prefetch(table, history[history[0].newer].address);
}

struct block *block_table_obtain(struct block_table *table, uint64_t address)
{
    struct block *block =
        word_map_obtain(&table->shards[shard_index(address)], sizeof(*block), address);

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
    while (cursor->shard < BLOCK_SHARDS) {
        struct block *block =
            word_map_next(&table->shards[cursor->shard], sizeof(*block), &cursor->index);

        if (!block)
            *cursor = (struct block_cursor){.shard = cursor->shard + 1};
        else if (block->live)
            return block;
    }
    return NULL;
}

void block_table_copy(struct block_table *copy, const struct block_table *table)
{
    *copy = (struct block_table){.unused_history = table->unused_history,
                                 .closed_count = table->closed_count};
    for (size_t i = 0; i < BLOCK_SHARDS; i++)
        copy->shards[i] = word_map_copy(&table->shards[i], sizeof(struct block));
    vector_append(&copy->history, table->history.items, table->history.count);
}

void block_table_free(struct block_table *table)
{
    for (size_t i = 0; i < BLOCK_SHARDS; i++)
        word_map_free(&table->shards[i]);
    vector_free(&table->history);
    *table = (struct block_table){0};
}
