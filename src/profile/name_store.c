#include "profile/name_store.h"

struct name_store *name_store_create(void)
{
    return memory_zeroed(1, sizeof(struct name_store));
}

struct name_store *name_store_share(struct name_store *store)
{
    store->other_owners++;
    return store;
}

void name_store_drop(struct name_store *store)
{
    if (!store || store->other_owners-- > 0)
        return;
    interner_free(&store->strings);
    interner_free(&store->interned_stacks);
    arena_free(&store->stacks);
    free(store);
}
