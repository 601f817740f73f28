/* Times a few of a thread's passes through the recorder, to estimate what all of them cost. */
#pragma once

#include "gate/recorder/lanes.h"

enum {
    TIMED_EVERY = 251, /* a prime, so that it falls on each pass of a short pattern in turn */
};

/* Returns 0 unless this pass is to be timed. */
ALWAYS_INLINE uint64_t timing_begin(struct lane *lane)
{
    if (USUALLY(++lane->untimed < TIMED_EVERY))
        return 0;
    lane->untimed = 0;
    return lane->room->settings.is_confined ? 0 : system_time_ns(lane->room, SYSTEM_FINE_CLOCK);
}

/* Reading the clock takes about as long as the way into the gate and out, which goes untimed. */
COLD __attribute__((unused)) static void timing_end(struct room *room, uint64_t start_ns)
{
    uint64_t spent_ns = system_time_ns(room, SYSTEM_FINE_CLOCK) - start_ns;

    if (spent_ns < RECORDER_LONGEST_CALL_NS)
        __atomic_add_fetch(&room_buffer(room)->cost_ns, spent_ns * TIMED_EVERY, __ATOMIC_RELAXED);
}
