/* The symbols that get no probe, but tell what kind of file an object is and where its parts lie.
 */
#pragma once

#include "object/definitions.h"
#include "object/probe_plan.h"

void landmarks_want(struct definitions *definitions);
/* Once the definitions have been read. */
void landmarks_note(struct probe_plan *plan, struct object *object,
                    const struct definitions *definitions);
