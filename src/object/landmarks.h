/* The symbols that get no probe, but tell what an object is and where its parts lie. */
#pragma once

#include "object/definitions.h"
#include "object/frame_table.h"
#include "object/probe_plan.h"

void landmarks_want(struct definitions *definitions);
/* Writes them into the plan. Call it once the definitions have been read. */
void landmarks_note(struct probe_plan *plan, struct object *object,
                    const struct definitions *definitions);

struct outermost_signs landmarks_outermost_signs(const struct probe_plan *plan);
