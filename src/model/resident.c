#include "model/resident.h"

const char *const heap_keeper_names[KEEPER_COUNT] = {"none", "glibc", "jemalloc", "tcmalloc",
                                                     "mimalloc"};
const char *const runtime_names[RUNTIME_COUNT] = {"none", "java", "node", "dotnet", "go", "python"};

static resident_parts copy_parts(const resident_parts *parts)
{
    resident_parts copy = {0};

    VECTOR_FOR_EACH(part, parts)
        vector_push(&copy,
                    (struct resident_part){string_copy(part->name), part->place, part->bytes});
    return copy;
}

struct resident resident_copy(const struct resident *resident)
{
    struct resident copy = *resident;

    copy.mappings = copy_parts(&resident->mappings);
    copy.open_files = copy_parts(&resident->open_files);
    copy.gaps = string_list_copy(&resident->gaps);
    return copy;
}

void resident_free(struct resident *resident)
{
    resident_parts_free(&resident->mappings);
    resident_parts_free(&resident->open_files);
    string_list_free(&resident->gaps);
    *resident = (struct resident){0};
}

void resident_parts_offer(resident_parts *parts, const char *name, uint64_t place, uint64_t bytes)
{
    if (parts->count == RESIDENT_MAX_PARTS) {
        if (bytes <= vector_last(parts)->bytes)
            return;
        free(parts->items[--parts->count].name);
    }

    struct resident_part part = {string_copy(name), place, bytes};
    size_t index = parts->count;

    vector_push(parts, part);
    for (; index > 0 && parts->items[index - 1].bytes < bytes; index--)
        parts->items[index] = parts->items[index - 1];
    parts->items[index] = part;
}

void resident_parts_free(resident_parts *parts)
{
    VECTOR_FOR_EACH(part, parts)
        free(part->name);
    vector_free(parts);
}
