#include "ledger/annotations/origins.h"

void origins_add(struct origins *origins, const struct any_block *block)
{
    if (journal_labels(origins->journal, block->site).of[LABEL_ORIGIN])
        range_table_put(&origins->layers[layer_of(origins->journal, block)], range_of(block));
}

void origins_remove(struct origins *origins, const struct any_block *block)
{
    if (journal_labels(origins->journal, block->site).of[LABEL_ORIGIN])
        range_table_take(&origins->layers[layer_of(origins->journal, block)], range_of(block));
}

bool origins_find(const struct origins *origins, uint64_t address, struct any_block *found)
{
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        const struct mapping *range = range_table_find(&origins->layers[layer], address);

        if (range) {
            *found = (struct any_block){range->id, range->address, range->size, range->site};
            return true;
        }
    }
    return false;
}

void origins_inherit(struct origins *child, struct origins *parent)
{
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        range_table_copy(&child->layers[layer], &parent->layers[layer]);
}

void origins_free(struct origins *origins)
{
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        range_table_free(&origins->layers[layer]);
}
