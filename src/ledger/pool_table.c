#include "ledger/pool_table.h"

struct address_entry {
    uint64_t address;
    uint32_t top;
};

static struct pool_block *at(const struct pool_table *table, uint32_t index)
{
    return index ? &table->blocks.items[index] : NULL;
}

static uint32_t take_index(struct pool_table *table)
{
    uint32_t index = table->unused;

    if (index) {
        table->unused = table->blocks.items[index].older;
        return index;
    }
    if (!table->blocks.count)
        vector_push(&table->blocks, (struct pool_block){0});
    vector_push(&table->blocks, (struct pool_block){0});
    return (uint32_t)table->blocks.count - 1;
}

struct pool_block *pool_table_add(struct pool_table *table, uint32_t pool, struct any_block block)
{
    struct address_entry *entry = word_map_obtain(&table->addresses, sizeof(*entry), block.address);
    uint32_t index = take_index(table);
    struct pool_block *blocks = table->blocks.items;

    while (table->newest.count <= pool)
        vector_push(&table->newest, 0);
    blocks[index] = (struct pool_block){block, pool, entry->top, table->newest.items[pool], 0};
    blocks[blocks[index].older].newer = index;
    entry->top = table->newest.items[pool] = index;
    table->count++;
    return &blocks[index];
}

/* Entry 0 takes the writes that would go past either end of a list. */
void pool_table_remove(struct pool_table *table, struct pool_block *block)
{
    struct address_entry *entry =
        word_map_find(&table->addresses, sizeof(*entry), block->block.address);
    struct pool_block *blocks = table->blocks.items;
    uint32_t index = (uint32_t)(block - blocks);
    uint32_t *link = &entry->top;

    while (*link != index)
        link = &blocks[*link].below;
    *link = block->below;
    if (!entry->top)
        word_map_remove(&table->addresses, sizeof(*entry), entry);

    blocks[block->older].newer = block->newer;
    if (block->newer)
        blocks[block->newer].older = block->older;
    else
        table->newest.items[block->pool] = block->older;
    block->older = table->unused;
    table->unused = index;
    table->count--;
}

struct pool_block *pool_table_find(const struct pool_table *table, uint64_t address)
{
    const struct address_entry *entry = word_map_find(&table->addresses, sizeof(*entry), address);

    return entry ? at(table, entry->top) : NULL;
}

struct pool_block *pool_table_below(const struct pool_table *table, const struct pool_block *block)
{
    return at(table, block->below);
}

struct pool_block *pool_table_newest(const struct pool_table *table, uint32_t pool)
{
    return pool < table->newest.count ? at(table, table->newest.items[pool]) : NULL;
}

struct pool_block *pool_table_older(const struct pool_table *table, const struct pool_block *block)
{
    return at(table, block->older);
}

void pool_table_copy(struct pool_table *copy, const struct pool_table *table)
{
    *copy = (struct pool_table){.unused = table->unused,
                                .count = table->count,
                                .addresses =
                                    word_map_copy(&table->addresses, sizeof(struct address_entry))};
    vector_append(&copy->blocks, table->blocks.items, table->blocks.count);
    vector_append(&copy->newest, table->newest.items, table->newest.count);
}

void pool_table_free(struct pool_table *table)
{
    vector_free(&table->blocks);
    vector_free(&table->newest);
    word_map_free(&table->addresses);
}
