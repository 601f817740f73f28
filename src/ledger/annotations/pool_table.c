#include "ledger/annotations/pool_table.h"

struct address_entry {
    uint64_t address;
    uint32_t top;
};

static const struct item_type address_type = {sizeof(struct address_entry), NULL};
static const struct item_type block_type = {sizeof(struct pool_block), NULL};

static const struct pool_block *at(const struct pool_table *table, uint32_t index)
{
    return index ? shared_array_at(&table->blocks, &block_type, index) : NULL;
}

static inline struct pool_block *change(struct pool_table *table, uint32_t index)
{
    return shared_array_change(&table->blocks, &block_type, index);
}

static uint32_t take_index(struct pool_table *table)
{
    uint32_t index = table->unused;

    if (index) {
        table->unused = at(table, index)->older;
        return index;
    }
    if (!table->blocks.count)
        shared_array_add(&table->blocks, &block_type);
    shared_array_add(&table->blocks, &block_type);
    return (uint32_t)table->blocks.count - 1;
}

void pool_table_add(struct pool_table *table, uint32_t pool, struct any_block block)
{
    struct address_entry *entry =
        shared_map_obtain(&table->addresses, &address_type, block.address);
    uint32_t index = take_index(table);

    while (table->newest.count <= pool)
        vector_push(&table->newest, 0);

    uint32_t older = table->newest.items[pool];

    *change(table, index) = (struct pool_block){block, pool, entry->top, older, 0};
    if (older)
        change(table, older)->newer = index;
    entry->top = table->newest.items[pool] = index;
    table->count++;
}

/* The place that holds the index of the block with this id, among those at one address. */
static uint32_t *link_to(struct pool_table *table, struct address_entry *entry, uint64_t id)
{
    uint32_t *link = &entry->top;

    while (change(table, *link)->block.id != id)
        link = &change(table, *link)->below;
    return link;
}

void pool_table_remove(struct pool_table *table, const struct pool_block *block)
{
    struct address_entry *entry =
        shared_map_change(&table->addresses, &address_type, block->block.address);
    uint32_t *link = link_to(table, entry, block->block.id);
    uint32_t index = *link;
    struct pool_block *removed = change(table, index);

    *link = removed->below;
    if (!entry->top)
        shared_map_remove(&table->addresses, &address_type, entry);

    if (removed->older)
        change(table, removed->older)->newer = removed->newer;
    if (removed->newer)
        change(table, removed->newer)->older = removed->older;
    else
        table->newest.items[removed->pool] = removed->older;
    removed->older = table->unused;
    table->unused = index;
    table->count--;
}

void pool_table_set_site(struct pool_table *table, const struct pool_block *block, uint32_t site)
{
    struct address_entry *entry =
        shared_map_change(&table->addresses, &address_type, block->block.address);

    change(table, *link_to(table, entry, block->block.id))->block.site = site;
}

const struct pool_block *pool_table_find(const struct pool_table *table, uint64_t address)
{
    const struct address_entry *entry = shared_map_find(&table->addresses, &address_type, address);

    return entry ? at(table, entry->top) : NULL;
}

const struct pool_block *pool_table_below(const struct pool_table *table,
                                          const struct pool_block *block)
{
    return at(table, block->below);
}

const struct pool_block *pool_table_newest(const struct pool_table *table, uint32_t pool)
{
    return pool < table->newest.count ? at(table, table->newest.items[pool]) : NULL;
}

const struct pool_block *pool_table_older(const struct pool_table *table,
                                          const struct pool_block *block)
{
    return at(table, block->older);
}

void pool_table_copy(struct pool_table *copy, struct pool_table *table)
{
    *copy = (struct pool_table){.blocks = shared_array_copy(&table->blocks),
                                .unused = table->unused,
                                .count = table->count,
                                .addresses = shared_map_copy(&table->addresses)};
    vector_append(&copy->newest, table->newest.items, table->newest.count);
}

void pool_table_free(struct pool_table *table)
{
    shared_array_free(&table->blocks, &block_type, NULL, NULL);
    shared_map_free(&table->addresses, &address_type, NULL);
    vector_free(&table->newest);
}
