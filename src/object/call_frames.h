/* How to get from a frame in an object to its caller's. */
#pragma once

#include "arch/unwind.h"
#include "object/object.h"

/*
 * The rule at `address`, without a frame id. Its kind is UNWIND_CUT where nothing is known. This
 * makes the object's probe plan if it has none yet, since the plan has the symbols that tell the
 * outermost frames.
 */
union unwind_rule call_frames_rule(struct object *object, uint64_t address);
