/*
 * Which of the standard heap functions a call instruction leads to. A probe cannot tell, since
 * delete and delete[] only jump on to free, and some allocators give all three one address. The
 * name that the caller has asked the loader for can.
 */
#pragma once

#include "object/object.h"

typedef VECTOR(const char *) callee_names;

/*
 * For the call that has `address` as its last byte. It lists each function that the call can reach
 * without another frame, as by a tail call. The list is empty if any of those is not one of the
 * standard heap functions, or is not known.
 */
callee_names callees_find(struct object *object, uint64_t address);

/*
 * Whether it has C++ code, and yet imports neither new nor delete. Its calls of malloc and free may
 * then be operators of its own that have been inlined, or have lost their names.
 */
bool callees_may_hide_operators(struct object *object);

void callee_table_destroy(struct callee_table *table);
