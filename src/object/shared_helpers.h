/*
 * A function that ends by jumping to a helper leaves no frame of its own. So a stack shows the same
 * whether the helper works for that function or for another caller.
 */
#pragma once

#include "object/object.h"

/*
 * Whether this heap function jumps to a helper that makes calls, and that may be reached from
 * outside the heap's functions too.
 */
bool shared_helpers_exist(struct object *object, struct span function);
