/*
 * A growable array whose copies share their memory, in pages of a few KiB. A copy takes constant
 * time. The first change after it copies the list of pages, and each change copies at most one
 * page. A zeroed array is empty.
 *
 * Every call names the items' type, which should be a constant so that the compiler can specialize
 * the inline functions. A pointer to an item that was only read is stale after the next change.
 */
#pragma once

#include "base/owners.h"
#include "base/vector.h"

struct shared_page {
    unsigned char *items;
    struct owners owners;
};

struct shared_array {
    VECTOR(struct shared_page) pages;
    struct owners owners; /* of the list of pages */
    size_t count;
    bool was_shared; /* until then a change needs no other test */
};

SHARED_INLINE size_t shared_array_page_length(const struct item_type *type)
{
    return type->size > 64 ? 32 : 256;
}

SHARED_INLINE const void *shared_array_at(const struct shared_array *array,
                                          const struct item_type *type, size_t index)
{
    size_t length = shared_array_page_length(type);

    return array->pages.items[index / length].items + index % length * type->size;
}

/* The slow part of shared_array_change. */
void shared_array_make_private(struct shared_array *array, const struct item_type *type,
                               size_t page_index);

/* The item, for writing. The pointer lasts until the array is next copied. */
SHARED_INLINE void *shared_array_change(struct shared_array *array, const struct item_type *type,
                                        size_t index)
{
    size_t page = index / shared_array_page_length(type);

    if (__builtin_expect(array->was_shared, false) &&
        (array->owners.count || array->pages.items[page].owners.count))
        shared_array_make_private(array, type, page);
    return (void *)shared_array_at(array, type, index);
}

/* Adds a zeroed item at the end, and returns it for writing. */
void *shared_array_add(struct shared_array *array, const struct item_type *type);

struct shared_array shared_array_copy(struct shared_array *array);
/* `release` may be NULL. */
void shared_array_free(struct shared_array *array, const struct item_type *type,
                       item_releaser *release, const void *context);
