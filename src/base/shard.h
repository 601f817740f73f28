/*
 * A word table that is shared and copied as a whole, and so should be small. A zeroed one is empty.
 */
#pragma once

#include "base/owners.h"
#include "base/word_table.h"

struct shard {
    struct word_table map;
    struct owners owners;
};

/* Afterwards no other owner sees a change to the map. */
void shard_make_private(struct shard *shard, const struct item_type *type);
/* Whether the next shard_free will free the records, which is the time to release what they own. */
bool shard_is_private(const struct shard *shard);
void shard_free(struct shard *shard);
