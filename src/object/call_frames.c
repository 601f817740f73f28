#include "object/call_frames.h"

#include "object/frame_table.h"
#include "object/landmarks.h"
#include "object/probe_plan.h"

union unwind_rule call_frames_rule(struct object *object, uint64_t address)
{
    return frame_table_rule(object, landmarks_outermost_signs(probe_plan_for(object)), address);
}
