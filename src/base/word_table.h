/*
 * The hash table behind base/word_map.h, without a type for its records. Only containers that are
 * generic themselves use it directly.
 *
 * Every call names the record's size, so that the compiler specializes these inline loops: the
 * ledger runs them for each event.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define WORD_TABLE_INLINE static inline __attribute__((always_inline))

struct word_table {
    unsigned char *records;
    uint32_t capacity;
    uint32_t count;
};

struct word_table word_table_copy(const struct word_table *map, size_t record_size);
void word_table_free(struct word_table *map);

WORD_TABLE_INLINE uint64_t word_hash(uint64_t key)
{
    key *= 0x9e3779b97f4a7c15ULL;
    return (key ^ (key >> 32)) * 0xd6e8feb86659fd93ULL;
}

WORD_TABLE_INLINE uint64_t *word_table_at(const struct word_table *map, size_t record_size,
                                          size_t index)
{
    return (uint64_t *)(map->records + index * record_size);
}

WORD_TABLE_INLINE size_t word_table_home(const struct word_table *map, uint64_t key)
{
    return ((word_hash(key) >> 32) * map->capacity) >> 32;
}

WORD_TABLE_INLINE size_t word_table_after(const struct word_table *map, size_t index)
{
    return index + 1 == map->capacity ? 0 : index + 1;
}

/* The record with this key, or the empty one where it belongs. */
WORD_TABLE_INLINE uint64_t *word_table_locate(const struct word_table *map, size_t record_size,
                                              uint64_t key)
{
    for (size_t index = word_table_home(map, key);; index = word_table_after(map, index)) {
        uint64_t *record = word_table_at(map, record_size, index);

        if (*record == key || !*record)
            return record;
    }
}

WORD_TABLE_INLINE void *word_table_find(const struct word_table *map, size_t record_size,
                                        uint64_t key)
{
    if (!map->count)
        return NULL;
    uint64_t *record = word_table_locate(map, record_size, key);
    return *record ? record : NULL;
}

/* Iterates from `*index` = 0, and returns NULL at the end. */
WORD_TABLE_INLINE void *word_table_next(const struct word_table *map, size_t record_size,
                                        size_t *index)
{
    while (*index < map->capacity) {
        uint64_t *record = word_table_at(map, record_size, (*index)++);

        if (*record)
            return record;
    }
    return NULL;
}

/* The first record that lies after `record`, or the first of all for NULL. */
WORD_TABLE_INLINE void *word_table_following(const struct word_table *map, size_t record_size,
                                             const void *record)
{
    size_t index =
        record ? (size_t)((const unsigned char *)record - map->records) / record_size + 1 : 0;

    return word_table_next(map, record_size, &index);
}

WORD_TABLE_INLINE void word_table_resize(struct word_table *map, size_t record_size,
                                         uint32_t capacity)
{
    struct word_table grown = {.capacity = capacity, .count = map->count};
    const uint64_t *record;

    grown.records = memory_zeroed(grown.capacity, record_size);
    for (size_t index = 0; (record = word_table_next(map, record_size, &index));)
        memcpy(word_table_locate(&grown, record_size, *record), record, record_size);
    free(map->records);
    *map = grown;
}

/* Before adding another map's records: they come in order of hash, and would crowd a small map. */
WORD_TABLE_INLINE void word_table_reserve(struct word_table *map, size_t record_size, uint32_t more)
{
    if ((uint64_t)(map->count + more) * 4 > (uint64_t)map->capacity * 3)
        word_table_resize(map, record_size, 2 * (map->count + more));
}

/* Finds the record, or adds one that is zero but for its key. */
WORD_TABLE_INLINE void *word_table_obtain(struct word_table *map, size_t record_size, uint64_t key)
{
    if ((uint64_t)(map->count + 1) * 4 > (uint64_t)map->capacity * 3)
        word_table_resize(map, record_size, map->capacity ? map->capacity * 2 : 4);

    uint64_t *record = word_table_locate(map, record_size, key);
    if (!*record) {
        *record = key;
        map->count++;
    }
    return record;
}

/* Closes the gap with later records of the same run, so churn leaves no tombstones. */
WORD_TABLE_INLINE void word_table_remove(struct word_table *map, size_t record_size, void *record)
{
    size_t gap = (size_t)((unsigned char *)record - map->records) / record_size;

    for (size_t index = word_table_after(map, gap);; index = word_table_after(map, index)) {
        uint64_t *candidate = word_table_at(map, record_size, index);

        if (!*candidate)
            break;
        size_t home = word_table_home(map, *candidate);
        bool stays = gap < index ? gap < home && home <= index : gap < home || home <= index;
        if (!stays) {
            memcpy(word_table_at(map, record_size, gap), candidate, record_size);
            gap = index;
        }
    }
    memset(word_table_at(map, record_size, gap), 0, record_size);
    map->count--;
}
