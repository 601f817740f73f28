/* The memory that BPF and userspace both map: settings, processes and unwind rules. */
#pragma once

#include "wire/pause.h"

enum {
    WIRE_MAX_PROCESSES = 4096, /* traced at one time; a power of two */
    WIRE_RULE_BUCKET_BITS = 15,
    WIRE_RULE_WAYS = 4,
    WIRE_SIGNAL_COUNT = 16,
};

/* A process that gets some of its probes from sets. */
struct wire_member {
    __u32 ticket;
    __u32 sets; /* a bit for each */
};

/* The spliced gate that records a process. Both are addresses in the process. */
struct wire_gate {
    __u64 start;
    __u64 counter; /* of its records */
};

enum wire_gating {
    WIRE_STAYS,
    WIRE_MAY_MOVE, /* to a gate, if its probes cost too much */
    WIRE_IS_GATED,
};

/* A process that is not ptraced can wait a moment in _exit, for memtrace to pause it. */
enum wire_exit_wait {
    WIRE_WILL_NOT_WAIT,
    WIRE_WILL_WAIT,
    WIRE_WAITING,
};

/*
 * A traced process. Its slot in the table is its ticket modulo WIRE_MAX_PROCESSES. Links take a
 * while to close, so a probe counts only while its cookie carries the current ticket.
 */
struct wire_process {
    __u32 ticket;
    __u32 previous_ticket; /* of links that are being replaced */
    __u32 pid;             /* in memtrace's pid namespace */
    __u8 recording;        /* set once every probe is in place */
    __u8 can_hold;         /* memtrace is its tracer */
    __u8 perf_links;       /* it has these, which unlike multi links fire in vfork children too */
    __u8 has_glibc;
    /*
     * Its rules are spread over rule_mask + 1 buckets, so that a small process touches few pages.
     */
    __u32 rule_mask;
    __u32 drops;          /* written by BPF */
    __u32 loader_changes; /* written by BPF */
    __u32 loader_handled; /* unwind rules are trusted only while this equals loader_changes */
    __u8 exit_wait;       /* an enum wire_exit_wait, which both sides change */
    __u8 has_custom;
    __u8 is_spliced;
    __u8 gating;            /* an enum wire_gating */
    __u8 has_return_probes; /* another tracer has; written by BPF */
    __u8 debug_is_pointer;  /* debug_address is that of a pointer to the struct */
    __u8 runs_python;
    __u64 debug_address; /* of the loader's struct r_debug */
    __u64 seed;          /* for sampling; never 0 */
    __u64 cost_ns;       /* of its probes so far; written by BPF */
};

/*
 * Only userspace writes the rule table. `check` is the key xor `value`, so a reader that catches an
 * entry half written sees a miss.
 */
struct wire_rule_entry {
    __u64 check;
    __u64 value; /* see arch/unwind.h */
};

struct wire_rule_bucket {
    struct wire_rule_entry ways[WIRE_RULE_WAYS];
};

/* Never zero, which is the key of an empty entry. */
static inline __u64 wire_rule_key(__u32 slot, __u64 pc)
{
    return ((__u64)(slot + 1) << ARCH_ADDRESS_BITS) | pc;
}

/* The slot chooses where a process's buckets begin. */
static inline __u32 wire_rule_bucket_index(__u64 key, __u32 mask)
{
    __u64 spread = (key * 0x9e3779b97f4a7c15ULL) >> (64 - WIRE_RULE_BUCKET_BITS);

    return (__u32)((key >> ARCH_ADDRESS_BITS) * 20251 + (spread & mask)) &
           ((1 << WIRE_RULE_BUCKET_BITS) - 1);
}

struct wire_settings {
    /* These four are counts of bytes that wait in the ring. Above each, something more happens. */
    __u64 wake_level;      /* the reader is woken */
    __u64 hold_level;      /* threads are held */
    __u64 copy_level;      /* no stack is copied */
    __u64 drop_level;      /* calls are dropped, to leave room for forks, execs and exits */
    __u64 sample_interval; /* 0 for none */
    __u32 awaited_types;   /* a bit for each type of call that may lead to a match stop */
    __u32 pid_namespace;
    __u16 follow;
    __u16 finds_all_storage; /* before Linux 6.2, task storage that exists may not be found */
};

struct wire_shared {
    __u32 reader_asleep;
    __u32 lifecycle_drops;
    __u32 command_pid;
    __u32 always_zero;
    __u32 is_leaving; /* the tracer is about to end, so no further thread may get SIGSTOP */
    __u64 fence;      /* adding to it keeps earlier and later accesses in order */
    __u64 command_signalled_ns[WIRE_SIGNAL_COUNT];
    __u32 trap_ns[2]; /* what a trap costs at an emulated and at a single-stepped instruction */
    struct wire_pause pause;
};

_Static_assert(sizeof(struct wire_process) == 64, "a process has a cache line to itself");
_Static_assert(sizeof(struct wire_rule_bucket) == 64, "a bucket is one cache line");
