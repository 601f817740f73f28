#include "base/arena.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

enum {
    SMALLEST_CHUNK = 256,
    LARGEST_CHUNK = 1 << 20,
};

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
    char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = roundup(size, 8);
    if (!arena->newest || arena->newest->size - arena->used < size) {
        size_t chunk_size = MAX(size, MIN(arena->reserved + SMALLEST_CHUNK, (size_t)LARGEST_CHUNK));
        struct arena_chunk *chunk = memory_resize(NULL, 1, sizeof(*chunk) + chunk_size);

        chunk->older = arena->newest;
        chunk->size = chunk_size;
        arena->newest = chunk;
        arena->used = 0;
        arena->reserved += chunk_size;
    }
    arena->used += size;
    return arena->newest->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *source, size_t size)
{
    void *copy = arena_allocate(arena, size);

    return size ? memcpy(copy, source, size) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_chunk *older = arena->newest->older;

        free(arena->newest);
        arena->newest = older;
    }
    *arena = (struct arena){0};
}
