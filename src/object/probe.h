/* One uprobe in a file, and what decides which ones a file gets. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "wire/probes.h"

/* The same for every object of a run. */
struct probe_policy {
    const struct custom_allocator *custom; /* may be NULL */
    bool sampling;
    bool exits_at_returns; /* so that a thread that is stopped there is back in its caller */
    bool is_tracer;        /* memtrace ptraces the processes, so their own ptrace calls can fail */
    bool scans;
    bool seizes_at_exit; /* to scan a process that it does not ptrace */
};

/*
 * There are no return probes. The kernel's replace the return address, which kills a program that
 * throws an exception, or that switches stacks while a call is open.
 */
enum probe_kind {
    PROBE_EXIT,
    PROBE_ENTRY,
    PROBE_BEFORE_ANNOTATION,
    PROBE_SPARE, /* can stand in for the entry probe that it follows, if that place is taken */
};

struct probe {
    enum probe_kind kind;
    uint64_t file_offset;
    union wire_cookie cookie;  /* without a ticket */
    uint64_t semaphore_offset; /* or 0 */
    const char *function;      /* for messages, without its prefix */
};

typedef VECTOR(struct probe) probe_list;
