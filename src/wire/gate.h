/*
 * What the gate and its tracer share. A service may carry an older gate than the memtrace that
 * wakes it, so a change to what a preloaded gate uses needs a new GATE_MAGIC.
 */
#pragma once

#include <linux/types.h>

#define GATE_NAME "libmemtrace-gate.so"
#define GATE_MAGIC 0x31657461 /* "ate1" */

/*
 * The gate has one USDT probe, with the arguments (call, address, size, interval). It is
 * memtrace:gate in the preloaded gate, and memtrace:spliced in the spliced one.
 */
enum gate_call {
    GATE_ALLOCATED,
    GATE_FREED,         /* size: 1 if its thread has allocated nothing since */
    GATE_REALLOC_BEGUN, /* likewise */
    GATE_REALLOC_ENDED, /* size: 1 if the old block is still there */
    GATE_LOST,          /* a spliced gate could not await a call's result */
    GATE_OBJECT_MADE,   /* these two are of Python's own allocator, and as the first two */
    GATE_OBJECT_FREED,
};

/* The tracer writes these into the process before it wakes the gate. */
struct gate_settings {
    __u64 interval;
    __u64 epoch; /* 16 bits and not 0; marks the samples that this tracer cares for */
    __u64 seed;  /* a new one makes every thread draw anew */
};

/* At the address of the probe's semaphore. */
struct gate_state {
    union {
        struct {
            __u16 semaphore; /* the kernel counts the attached probes here */
            union {
                __u16 in_use;   /* preloaded: the program's malloc is the gate's */
                __u16 revision; /* spliced: the tracer changes it after the settings */
            };
        };
        __u32 stamp; /* spliced: a countdown holds only while this stays the same */
    };
    __u32 magic;
    struct gate_settings settings;
};
