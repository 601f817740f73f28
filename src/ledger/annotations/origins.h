/* The live blocks that are tagged with an origin, kept so that any address inside one finds it. */
#pragma once

#include "ledger/annotations/layers.h"

/* The owner sets the journal, and zeroes the rest. */
struct origins {
    const struct journal *journal;
    struct range_table layers[LAYER_COUNT];
};

/* Both pass over a block that has no origin. */
void origins_add(struct origins *origins, const struct any_block *block);
void origins_remove(struct origins *origins, const struct any_block *block);

/* Finds the innermost block that holds the address. */
bool origins_find(const struct origins *origins, uint64_t address, struct any_block *found);

void origins_inherit(struct origins *child, struct origins *parent);
void origins_free(struct origins *origins);
