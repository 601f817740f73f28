/* The calls that a lane's thread is inside. Allocators call themselves, and only the outermost
 * counts. */
#pragma once

#include "gate/recorder/lanes.h"

#pragma GCC visibility push(hidden)

enum nesting {
    OUTERMOST,
    INNER,
    SERVES_HEAP, /* a mapping call inside a heap call */
};

/* For a function whose return address lies at `slot`. It forgets the calls that have ended unseen.
 */
enum nesting open_calls_find_nesting(struct lane *lane, const uint64_t *slot,
                                     uint64_t frame_pointer, enum wire_action entered);
void open_calls_close(struct lane *lane, size_t place);

ALWAYS_INLINE void open_calls_add(struct lane *lane, const struct awaited_call *call)
{
    if (SELDOM(lane->open_count >= LANE_OPEN_CALLS))
        open_calls_close(lane, 0);
    lane->open_calls[lane->open_count++ % LANE_OPEN_CALLS] = (uint16_t)(call - awaited_calls);
}

ALWAYS_INLINE void open_calls_remove(struct lane *lane, const struct awaited_call *call)
{
    for (size_t place = lane->open_count; place-- > 0;) {
        if (USUALLY(lane->open_calls[place % LANE_OPEN_CALLS] == call - awaited_calls)) {
            if (USUALLY(place + 1 == lane->open_count))
                lane->open_count--;
            else
                open_calls_close(lane, place);
            return;
        }
    }
}

#pragma GCC visibility pop
