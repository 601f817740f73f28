#include "base/shared_map.h"

void shared_map_share_shard(void *shard)
{
    owners_add(&((struct shard *)shard)->owners);
}

/* The new shard takes about half the records of the one whose index lacks its highest bit. */
void shared_map_add_shard(struct shared_map *map, const struct item_type *type)
{
    size_t added = map->others.count + 1;
    const uint64_t *record;

    if (added > map->mask)
        map->mask = 2 * map->mask + 1;

    struct shard *upper = shared_array_add(&map->others, &shared_map_shard_type);
    struct word_table *lower = shared_map_change_shard(map, type, added & map->mask >> 1);
    struct word_table whole = *lower;

    *lower = (struct word_table){0};
    word_table_reserve(lower, type->size, whole.count / 2);
    word_table_reserve(&upper->map, type->size, whole.count / 2);
    for (size_t i = 0; (record = word_table_next(&whole, type->size, &i));) {
        struct word_table *half =
            shared_map_shard_index(map, *record) == added ? &upper->map : lower;

        memcpy(word_table_obtain(half, type->size, *record), record, type->size);
    }
    word_table_free(&whole);
}

const void *shared_map_next(const struct shared_map *map, const struct item_type *type,
                            struct shared_map_cursor *cursor)
{
    for (; cursor->shard <= map->others.count; cursor->shard++, cursor->record = 0) {
        const void *record = word_table_next(&shared_map_shard(map, cursor->shard)->map, type->size,
                                             &cursor->record);

        if (record)
            return record;
    }
    return NULL;
}

struct shared_map shared_map_copy(struct shared_map *map)
{
    if (map->first.map.records)
        owners_add(&map->first.owners);
    return (struct shared_map){map->first, shared_array_copy(&map->others), map->mask, map->count};
}

struct record_release {
    const struct item_type *type;
    item_releaser *release;
};

static void release_shard(void *item, const void *context)
{
    const struct record_release *records = context;
    struct shard *shard = item;
    void *record;

    if (records->release && shard_is_private(shard)) {
        for (size_t i = 0; (record = word_table_next(&shard->map, records->type->size, &i));)
            records->release(record, NULL);
    }
    shard_free(shard);
}

void shared_map_free(struct shared_map *map, const struct item_type *type, item_releaser *release)
{
    const struct record_release records = {type, release};

    release_shard(&map->first, &records);
    shared_array_free(&map->others, &shared_map_shard_type, release_shard, &records);
    *map = (struct shared_map){0};
}
