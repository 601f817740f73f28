/* One uprobe in a file, and what decides which ones a file gets. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "wire/probes.h"

/* The same for every object of a run. */
struct probe_policy {
    const struct custom_allocator *custom; /* may be NULL */
    const struct debug_folders *folders;   /* with debug files; may be NULL */
    bool sampling;
    bool may_record;       /* a gate may record the heap's calls, or the annotations */
    bool lacks_bpf;        /* so that a gate must see all other calls too */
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
    bool serves_heap;          /* and nothing else, so a spliced gate takes its place */
};

typedef VECTOR(struct probe) probe_list;

/* A process gets an object's probes by groups, since a gate stands in for some. */
enum probe_group {
    GROUP_WRAPPED = 1,   /* on the functions that a preloaded gate wraps */
    GROUP_UNWRAPPED = 2, /* on the heap's other functions */
    GROUP_OTHERS = 4,
    GROUP_GATE = 8,
    GROUP_ANNOTATIONS = 16,
    GROUPS_BESIDE_HEAP = GROUP_OTHERS | GROUP_ANNOTATIONS,
    GROUPS_WITHOUT_GATE = GROUP_WRAPPED | GROUP_UNWRAPPED | GROUPS_BESIDE_HEAP,
};

static inline enum probe_group probe_group_of(const struct probe *probe)
{
    return probe->cookie.action == WIRE_GATE                                    ? GROUP_GATE
           : probe->kind != PROBE_EXIT && probe->cookie.action == WIRE_ANNOTATE ? GROUP_ANNOTATIONS
           : probe->cookie.behind_gate                                          ? GROUP_WRAPPED
           : probe->serves_heap                                                 ? GROUP_UNWRAPPED
                                                                                : GROUP_OTHERS;
}
