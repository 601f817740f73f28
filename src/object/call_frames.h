/* Turns an object's call frame information into the compact rules of arch/unwind.h. */
#pragma once

#include "arch/unwind.h"
#include "object/object.h"

/* The rule at `address`, without a frame id. Its kind is UNWIND_CUT where nothing is known. */
union unwind_rule call_frames_rule(struct object *object, uint64_t address);

void call_frames_destroy(struct call_frames *frames);
