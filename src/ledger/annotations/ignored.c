#include "ledger/annotations/ignored.h"

static const struct item_type id_type = {sizeof(uint64_t), NULL};

void ignored_add(struct ignored_blocks *ignored, const struct any_block *block)
{
    shared_map_obtain(&ignored->ids, &id_type, block->id);
}

void ignored_add_at(struct ignored_blocks *ignored, const struct pool_table *pools,
                    struct heap_blocks *heap, uint64_t address)
{
    const struct pool_block *pooled = pool_table_find(pools, address);
    struct any_block block;

    if (pooled)
        ignored_add(ignored, &pooled->block);
    /* A pool's first block and its arena have one address, and either may be meant. */
    if (heap_blocks_find(heap, address, &block) ||
        (address && !pooled && heap_blocks_find_container(heap, address, &block)))
        ignored_add(ignored, &block);
}

void ignored_remove(struct ignored_blocks *ignored, const struct any_block *block)
{
    if (ignored_has(ignored, block->id))
        shared_map_remove(&ignored->ids, &id_type,
                          shared_map_change(&ignored->ids, &id_type, block->id));
}

bool ignored_has(const struct ignored_blocks *ignored, uint64_t id)
{
    return ignored->ids.count && shared_map_find(&ignored->ids, &id_type, id);
}

void ignored_inherit(struct ignored_blocks *child, struct ignored_blocks *parent)
{
    child->ids = shared_map_copy(&parent->ids);
}

void ignored_free(struct ignored_blocks *ignored)
{
    shared_map_free(&ignored->ids, &id_type, NULL);
}
