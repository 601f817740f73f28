/*
 * Finds the files and root folders that no traced process uses any more, and lets go of them. An
 * open one keeps a deleted library on the disk, or a dead container's file system mounted.
 */
#pragma once

#include "object/object_store.h"

struct roster;

/* An object that no process uses, or whose root folder none does. */
struct idle_object {
    struct object *object;
    address_list addresses; /* whose names must be saved before it is released */
    uint64_t used_ns;
};

typedef VECTOR(struct idle_object) idle_objects;

idle_objects idle_objects_find(struct roster *roster, struct object_store *store);
/* Releases those that have stayed idle since they were found. */
void idle_objects_release(struct roster *roster, struct object_store *store,
                          const idle_objects *idle);
