/*
 * Gives each distinct byte string a small id, counting from 0 in order of arrival. The bytes are
 * copied and never move. A zeroed interner is empty.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/vector.h"

#define INTERNER_ABSENT UINT32_MAX

struct interned {
    uint32_t id;
    uint32_t size;
    unsigned char bytes[]; /* aligned to 8 bytes */
};

struct interner {
    struct interner_slot *slots;
    size_t slot_count;
    VECTOR(const struct interned *) entries;
    struct arena arena;
};

uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size);
/* The id is new if it equals the count before the call. */
uint32_t interner_add(struct interner *interner, const void *bytes, size_t size);
/* The shared copy of a string. NULL stays NULL. */
const char *interner_string(struct interner *interner, const char *text);
void interner_free(struct interner *interner);

static inline size_t interner_count(const struct interner *interner)
{
    return interner->entries.count;
}

static inline const struct interned *interner_entry(const struct interner *interner, uint32_t id)
{
    return interner->entries.items[id];
}
