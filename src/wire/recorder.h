/*
 * The recorder is the part of the spliced gate that writes calls to the buffer. This is what
 * memtrace tells it, through /proc/PID/mem. It lies in the process's private memory.
 */
#pragma once

#include "wire/buffer.h"
#include "wire/spliced_layout.h"

enum {
    RECORDER_LANE_BYTES = 19008,
    RECORDER_LANES_OFFSET =
        (4 * ARCH_MIN_PAGE_BYTES / ARCH_MAX_PAGE_BYTES + 1) * ARCH_MAX_PAGE_BYTES,
    /* The recorder's room has its settings, its lanes and then the buffer. */
    RECORDER_BUFFER_OFFSET = RECORDER_LANES_OFFSET + BUFFER_LANES * RECORDER_LANE_BYTES,
    /* memtrace raises a semaphore by this bit, and the gate clears it if memtrace has gone. */
    RECORDER_SEMAPHORE_BIT = 0x4000,
    RECORDER_LONGEST_CALL_NS = 5000, /* a longer one was preempted, or has waited for memtrace */
};

_Static_assert(RECORDER_BUFFER_OFFSET % ARCH_MAX_PAGE_BYTES == 0, "the buffer is mapped there");

/* At SPLICED_ROOM_OFFSET in the gate is the address of the room, and the room starts with this. */
struct recorder_settings {
    uint32_t backlog; /* in chunks. It is the same for as long as the room is there. */
    uint32_t keeper;  /* what the buffer has in that place while memtrace lives */
    uint32_t pid;     /* in the process's own pid namespace */
    uint32_t page_bytes;
    int32_t record_offset; /* these three are as in struct thread_layout */
    int32_t tid_offset;
    uint32_t record_bytes;  /* 0 until they are known */
    uint32_t awaited_types; /* a bit for each type of record that may lead to a match stop */
    uint64_t main_stack_start;
    uint64_t main_stack_end;
    uint64_t clock; /* the vDSO's clock_gettime, or 0 */
    bool samples;
    bool clears;     /* it wipes stale pointers from new blocks */
    bool has_filter; /* of seccomp, which has been asked only about the calls that are needed */
    bool may_wait;
    bool waits_at_exit;
    bool may_lack_thread_pointer; /* the gate clears this when it finds one */
    bool is_confined;             /* the gate sets this, and makes no system call from then on */
};

/* At SPLICED_EPOCH_OFFSET is a 32-bit epoch. The recorder sleeps while it is 0, as after a fork. */
