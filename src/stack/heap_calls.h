/*
 * Tells from a call's stack which function the program has called: malloc or new, free or delete[].
 * It reads the caller's code in its file, so the target does nothing for it.
 */
#pragma once

#include "stack/stack_store.h"

/* The slow part of heap_calls_of. */
union heap_call heap_calls_judge(struct stack_store *store, struct stack_id id);

/* Its allocator is left unknown. */
static inline union heap_call heap_calls_of(struct stack_store *store, struct stack_id id)
{
    return id.value < store->calls.count && store->calls.items[id.value].is_set
               ? store->calls.items[id.value]
               : heap_calls_judge(store, id);
}

/*
 * Whether the object's own new, delete or free may stand in for the usual ones in its whole
 * process. The name of a call then no longer says what it does.
 */
bool heap_calls_are_replaced_by(struct object *object);
