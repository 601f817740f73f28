#include "base/shard.h"

void shard_make_private(struct shard *shard, const struct item_type *type)
{
    void *record;

    if (!owners_leave(&shard->owners))
        return;
    for (size_t i = 0; type->share && (record = word_map_next(&shard->map, type->size, &i));)
        type->share(record);
    shard->map = word_map_copy(&shard->map, type->size);
}

void shard_free(struct shard *shard, const struct item_type *type, item_releaser *release)
{
    void *record;

    if (!owners_leave(&shard->owners)) {
        for (size_t i = 0; release && (record = word_map_next(&shard->map, type->size, &i));)
            release(record, NULL);
        word_map_free(&shard->map);
    }
    *shard = (struct shard){0};
}
