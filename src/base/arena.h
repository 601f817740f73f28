/* Memory that is freed all at once, and never moves before. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_chunk *newest;
    size_t used;     /* of the newest chunk */
    size_t reserved; /* by all chunks */
};

/* Aligned to 8 bytes, and not cleared. */
void *arena_allocate(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *source, size_t size)
    __attribute__((returns_nonnull));
/* NULL stays NULL. */
char *arena_string(struct arena *arena, const char *text);
void arena_free(struct arena *arena);
