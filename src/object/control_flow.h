/* Follows an object's machine code from a function's entry. */
#pragma once

#include "object/object.h"

typedef VECTOR(uint64_t) address_list;

/* Where a function that only jumps on, also through the PLT, really begins. */
uint64_t control_flow_skip_thunks(const struct object *object, uint64_t address);

/*
 * Adds each `ret` instruction through which the function can return, following tail jumps within
 * the object. Probing these leaves the return address alone, so exceptions still pass.
 */
void control_flow_find_exits(struct object *object, struct address_range function,
                             address_list *exits);
