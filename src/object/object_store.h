/* The objects of one run. Processes that map the same file share one. A zeroed store is empty. */
#pragma once

#include "base/interner.h"
#include "object/object.h"

enum {
    OBJECT_STORE_LIMIT = 16384
};

struct object_store {
    const struct probe_policy *policy; /* for each object; may be NULL */
    struct interner identities;
    VECTOR(struct object *) objects;
    bool reached_limit;
};

/* Takes over `descriptor`. For -1, gives an object that has only its path. NULL past the limit. */
struct object *object_store_obtain(struct object_store *store, int descriptor, const char *path,
                                   const struct file_view *files);
/* The kernel's code in every process. NULL if there is none. */
struct object *object_store_vdso(struct object_store *store);
void object_store_free(struct object_store *store);
