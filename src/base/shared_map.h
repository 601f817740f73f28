/*
 * A word table whose copies share their memory. Its records are spread over shards of a few hundred
 * at most, so a copy takes constant time and a change copies one shard. It grows by splitting one
 * shard at a time (linear hashing), so growth does not copy the others either. A zeroed map is
 * empty.
 *
 * Types and pointers are as in shared_array.h, and adding or removing a record may move the others.
 */
#pragma once

#include "base/shard.h"
#include "base/shared_array.h"

enum {
    SHARED_MAP_SHARD_RECORDS = 128 /* on average */
};

struct shared_map {
    struct shard first;         /* a small map needs no other */
    struct shared_array others; /* shard N is item N - 1 */
    size_t mask;                /* the bits of a hash that choose the shard */
    size_t count;
};

void shared_map_share_shard(void *shard);

static const struct item_type shared_map_shard_type = {sizeof(struct shard),
                                                       shared_map_share_shard};

/* A shard places records by the highest bits of the hash, so lower ones choose the shard. */
SHARED_INLINE size_t shared_map_shard_index(const struct shared_map *map, uint64_t key)
{
    size_t index = word_hash(key) >> 32 & map->mask;

    return index <= map->others.count ? index : index & map->mask >> 1;
}

SHARED_INLINE const struct shard *shared_map_shard(const struct shared_map *map, size_t index)
{
    return index ? shared_array_at(&map->others, &shared_map_shard_type, index - 1) : &map->first;
}

SHARED_INLINE struct word_table *shared_map_change_shard(struct shared_map *map,
                                                         const struct item_type *type, size_t index)
{
    struct shard *shard =
        index ? shared_array_change(&map->others, &shared_map_shard_type, index - 1) : &map->first;

    if (shard->owners.count)
        shard_make_private(shard, type);
    return &shard->map;
}

SHARED_INLINE const void *shared_map_find(const struct shared_map *map,
                                          const struct item_type *type, uint64_t key)
{
    return word_table_find(&shared_map_shard(map, shared_map_shard_index(map, key))->map,
                           type->size, key);
}

/* The record for writing, or NULL. */
SHARED_INLINE void *shared_map_change(struct shared_map *map, const struct item_type *type,
                                      uint64_t key)
{
    return word_table_find(shared_map_change_shard(map, type, shared_map_shard_index(map, key)),
                           type->size, key);
}

/* The slow part of shared_map_obtain. */
void shared_map_add_shard(struct shared_map *map, const struct item_type *type);

/* Finds the record for writing, or adds one that is zero but for its key. */
SHARED_INLINE void *shared_map_obtain(struct shared_map *map, const struct item_type *type,
                                      uint64_t key)
{
    if (map->count / SHARED_MAP_SHARD_RECORDS > map->others.count)
        shared_map_add_shard(map, type);

    struct word_table *shard = shared_map_change_shard(map, type, shared_map_shard_index(map, key));
    uint32_t before = shard->count;
    void *record = word_table_obtain(shard, type->size, key);

    map->count += shard->count - before;
    return record;
}

/* The record must have been found for writing. */
SHARED_INLINE void shared_map_remove(struct shared_map *map, const struct item_type *type,
                                     void *record)
{
    size_t index = shared_map_shard_index(map, *(const uint64_t *)record);

    word_table_remove(shared_map_change_shard(map, type, index), type->size, record);
    map->count--;
}

struct shared_map_cursor {
    size_t shard;
    size_t record;
};

/* Iterates from a zeroed cursor, and returns NULL at the end. */
const void *shared_map_next(const struct shared_map *map, const struct item_type *type,
                            struct shared_map_cursor *cursor);

struct shared_map shared_map_copy(struct shared_map *map);
/* `release` may be NULL. */
void shared_map_free(struct shared_map *map, const struct item_type *type, item_releaser *release);
