#include "base/word_map.h"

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
