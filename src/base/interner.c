#include "base/interner.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct interner_slot {
    uint64_t hash;
    const struct interned *entry;
};

/* The slot that holds these bytes, or the empty one where they belong. */
static struct interner_slot *locate(const struct interner *interner, uint64_t hash,
                                    const void *bytes, size_t size)
{
    size_t mask = interner->slot_count - 1;

    for (size_t index = hash & mask;; index = (index + 1) & mask) {
        struct interner_slot *slot = &interner->slots[index];

        if (!slot->entry || (slot->hash == hash && slot->entry->size == size &&
                             (!size || memcmp(slot->entry->bytes, bytes, size) == 0)))
            return slot;
    }
}

static void grow(struct interner *interner)
{
    size_t count = interner->slot_count ? interner->slot_count * 2 : 16;
    struct interner_slot *slots = memory_zeroed(count, sizeof(*slots));

    for (size_t old = 0; old < interner->slot_count; old++) {
        size_t index = interner->slots[old].hash & (count - 1);

        if (!interner->slots[old].entry)
            continue;
        while (slots[index].entry)
            index = (index + 1) & (count - 1);
        slots[index] = interner->slots[old];
    }
    free(interner->slots);
    interner->slots = slots;
    interner->slot_count = count;
}

uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size)
{
    if (!interner->slots)
        return INTERNER_ABSENT;
    const struct interned *entry = locate(interner, XXH3_64bits(bytes, size), bytes, size)->entry;
    return entry ? entry->id : INTERNER_ABSENT;
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    if (interner_count(interner) * 4 >= interner->slot_count * 3)
        grow(interner);

    uint64_t hash = XXH3_64bits(bytes, size);
    struct interner_slot *slot = locate(interner, hash, bytes, size);
    if (!slot->entry) {
        struct interned *entry = arena_allocate(&interner->arena, sizeof(*entry) + size);

        entry->id = (uint32_t)interner_count(interner);
        entry->size = (uint32_t)size;
        if (size)
            memcpy(entry->bytes, bytes, size);
        vector_push(&interner->entries, entry);
        *slot = (struct interner_slot){hash, entry};
    }
    return slot->entry->id;
}

const char *interner_string(struct interner *interner, const char *text)
{
    if (!text)
        return NULL;
    uint32_t id = interner_add(interner, text, strlen(text) + 1);
    return (const char *)interner_entry(interner, id)->bytes;
}

void interner_free(struct interner *interner)
{
    free(interner->slots);
    vector_free(&interner->entries);
    arena_free(&interner->arena);
    *interner = (struct interner){0};
}
