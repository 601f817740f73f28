#include "base/shard.h"

void shard_make_private(struct shard *shard, const struct item_type *type)
{
    void *record;

    if (!owners_leave(&shard->owners))
        return;
    for (size_t i = 0; type->share && (record = word_table_next(&shard->map, type->size, &i));)
        type->share(record);
    shard->map = word_table_copy(&shard->map, type->size);
}

bool shard_is_private(const struct shard *shard)
{
    return !shard->owners.count || *shard->owners.count == 1;
}

void shard_free(struct shard *shard)
{
    if (!owners_leave(&shard->owners))
        word_table_free(&shard->map);
    *shard = (struct shard){0};
}
