/* How the recorder finds a thread's lane. BPF does the same, to see whether it is in a call. */
#pragma once

#include <linux/types.h>

enum {
    LANE_TABLE_OFFSET = 256, /* in the recorder's room, of a hash table of 16-bit numbers */
    LANE_TABLE_PLACES = 8192,
};

static inline __attribute__((always_inline)) __u32 lane_table_place(__u64 thread_pointer,
                                                                    __u32 probe)
{
    return ((__u32)(thread_pointer * 0x9e3779b97f4a7c15ULL >> 40) + probe) % LANE_TABLE_PLACES;
}
