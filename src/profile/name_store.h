/*
 * The strings and stacks that the successive profiles of one run have in common. Whoever makes
 * those profiles adds to the store, and each profile has a share in it, so no profile copies them
 * or depends on its maker. The last owner to let go frees the store.
 *
 * One thread at a time may add. What has been added never moves or changes, so any thread may read
 * it through a profile meanwhile, and may take or drop a share.
 */
#pragma once

#include "base/interner.h"

struct name_store {
    struct interner strings;
    struct interner interned_stacks; /* for a maker that must find a stack by its frames */
    struct arena stacks;             /* for one that knows them apart in another way */
    _Atomic size_t other_owners;
};

struct name_store *name_store_create(void);
/* Counts one more owner, and returns the store. */
struct name_store *name_store_share(struct name_store *store);
/* Does nothing for NULL. */
void name_store_drop(struct name_store *store);
