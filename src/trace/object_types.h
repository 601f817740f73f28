/*
 * Finds the types of a few of Python's live objects at each site, by reading them from outside. The
 * process runs on, so a reading counts only if the block is still live once the ledger has caught
 * up.
 */
#pragma once

#include "ledger/ledger.h"

struct specimen {
    struct any_block block;
    char *type; /* NULL if the block is no object */
};

/* It starts zeroed. */
struct object_types {
    VECTOR(struct specimen) specimens;
    uint32_t cursor;
};

/* Call it now and then, after the events so far have been applied. `tid` is a running thread. */
void object_types_step(struct object_types *types, struct ledger *ledger, uint32_t tid);
void object_types_free(struct object_types *types);
