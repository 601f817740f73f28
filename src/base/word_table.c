#include "base/word_table.h"

struct word_table word_table_copy(const struct word_table *map, size_t record_size)
{
    struct word_table copy = *map;

    if (map->records)
        copy.records = memory_copy(map->records, map->capacity * record_size);
    return copy;
}

void word_table_free(struct word_table *map)
{
    free(map->records);
    *map = (struct word_table){0};
}
