#include "base/word_map.h"

#include <stdlib.h>

#include "base/memory.h"

/* Growing by half keeps the table between one half and three quarters full. */
void word_map_grow(struct word_map *map, size_t record_size)
{
    struct word_map grown = {.capacity = map->capacity + map->capacity / 2 + 4,
                             .count = map->count};
    const uint64_t *record;

    grown.records = memory_zeroed(grown.capacity, record_size);
    for (size_t index = 0; (record = word_map_next(map, record_size, &index));)
        memcpy(word_map_locate(&grown, record_size, *record), record, record_size);
    free(map->records);
    *map = grown;
}

struct word_map word_map_copy(const struct word_map *map, size_t record_size)
{
    struct word_map copy = *map;

    if (map->records)
        copy.records = memory_copy(map->records, map->capacity * record_size);
    return copy;
}

void word_map_free(struct word_map *map)
{
    free(map->records);
    *map = (struct word_map){0};
}
