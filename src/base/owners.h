/*
 * Counts the owners of a piece of memory that is copied only when one of them changes it. The
 * count is allocated when a second owner comes, so a sole owner pays one test for NULL. All owners
 * must belong to one thread. A zeroed struct stands for a sole owner.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SHARED_INLINE static inline __attribute__((always_inline))

struct owners {
    size_t *count;
};

/* Counts one more owner. The caller then gives that owner a copy of `owners`. */
void owners_add(struct owners *owners);
/*
 * Takes this owner out of the count, and returns whether there are others. If so, the memory is
 * theirs, and the caller may copy it but neither change nor free it.
 */
bool owners_leave(struct owners *owners);

/* What a shared container knows of its items. */
struct item_type {
    size_t size;
    /* Called on an item just before it is copied, if it owns shared memory itself. May be NULL. */
    void (*share)(void *item);
};

/* Called on an item when the last container that has it is freed. */
typedef void item_releaser(void *item, const void *context);
