#include "gate/recorder/objects.h"

#include "gate/recorder/stacks.h"
#include "gate/recorder/timing.h"

ALWAYS_INLINE void record(struct record header, const struct unwind_position *caller)
{
    struct lane *lane = lane_take(__builtin_frame_address(0));
    uint64_t order = 0;

    if (SELDOM(!lane))
        return;

    uint64_t start_ns = timing_begin(lane);
    stacks_send_call(lane, caller, &header, &order);
    if (SELDOM(start_ns))
        timing_end(lane->room, start_ns);
    lane_give_back(lane);
}

__attribute__((nonnull)) void objects_record_made(void *block, size_t size,
                                                  const struct unwind_position *caller)
{
    record((struct record){.type = WIRE_OBJECT_MADE, .address = (uint64_t)block, .size = size},
           caller);
}

void objects_record_freed(void *block)
{
    record((struct record){.type = WIRE_OBJECT_FREED, .address = (uint64_t)block}, NULL);
}
