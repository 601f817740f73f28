/*
 * The objects of one run. Processes that map the same file share one. An object that was released
 * comes back with its file, so that its frames stay the same. A zeroed store is empty.
 */
#pragma once

#include "object/object.h"

enum {
    OBJECT_STORE_LIMIT = 16384 /* open at one time */
};

struct object_store {
    const struct probe_policy *policy;  /* for each object; may be NULL */
    VECTOR(struct object *) objects;    /* the open ones */
    void *by_file;                      /* a search tree, which has the released ones too */
    VECTOR(struct object *) superseded; /* released, and another file now has their identity */
    struct object *vdso;
    bool reached_limit;
};

/* Takes over `descriptor`. For -1, gives an object that has only its path. NULL past the limit. */
struct object *object_store_obtain(struct object_store *store, int descriptor, const char *path,
                                   const struct file_view *files);
/* The kernel's code in every process. NULL if there is none. */
struct object *object_store_vdso(struct object_store *store);

/* Closes an open object. Unless one of its addresses may be asked for, that destroys it. */
void object_store_release(struct object_store *store, struct object *object);
void object_store_free(struct object_store *store);
