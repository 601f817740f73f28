/*
 * How a source calls upward. It does so only while it is asked to deliver, in the order in which
 * things happened. Times are on the monotonic clock. `process` is the one of the attach request.
 */
#pragma once

#include "base/span.h"
#include "model/event.h"
#include "stack/address_space.h"

/* The blocks of a batch need only `event`. */
struct source_event {
    struct event event;
    uint32_t drops;           /* how many of the process's events had been lost by then */
    bool follows_unseen_call; /* an earlier call of this thread was not seen to return */
    bool is_from_gate;
    bool is_doubted; /* a mapping call that is taken for the allocator's, for lack of its stack */
};

enum milestone_kind {
    MILESTONE_EXIT,           /* exit() */
    MILESTONE_LAST_CALL,      /* _exit() */
    MILESTONE_EXEC,           /* the thread is held there */
    MILESTONE_FORK,           /* fork() */
    MILESTONE_HEAP_DESTROYED, /* many blocks are freed at once, and nothing tells which */
    MILESTONE_FIBER_MADE,
    MILESTONE_SIGNAL_STACK_SET,
    MILESTONE_PTRACE_REFUSED, /* to the process, since memtrace ptraces it */
};

/* A call that changes no block, but that a later scan or the user must know of. */
struct milestone {
    enum milestone_kind kind;
    uint32_t tid;
    bool is_among_threads; /* the process has others */
    /*
     * What the caller still has: its stack, the registers that calls preserve, and the arguments.
     */
    struct unwind_position caller;
    uint64_t preserved[ARCH_PRESERVED_REGISTERS];
    uint64_t arguments[ARCH_ARGUMENT_REGISTERS];
    struct span stack; /* of the fiber or for signals. It is empty if a signal stack is given up. */
};

/* In place of the number of a gate's record: after all that it has written so far. */
#define GATE_ORDER_NOW UINT64_MAX

struct lifecycle_event {
    uint32_t pid;
    uint32_t tid; /* the thread that did it. For a fork, that is the parent's. */
    uint64_t time_ns;
    const char *comm;
    uint32_t parent_pid; /* for a fork */
    bool shares_memory;  /* the fork is a vfork */
    bool is_late;        /* the fork was noticed only when the child had run for a while */
    uint64_t gate_order; /* the number that the parent's gate would have given the fork, or 0 */
    int wait_status;     /* for an exit */
    bool lacks_status;
};

struct source_host {
    void *context;
    /* The host may change the event. */
    void (*event)(void *process, struct source_event *event);
    /* A hint that an event for this block comes soon. Returns whether such hints are of use. */
    bool (*prefetch)(void *process, uint64_t address);
    /* What follows has happened after the records of the process's gate up to this number. */
    void (*reach)(void *process, uint64_t gate_order);
    void (*milestone)(void *context, void *process, const struct milestone *milestone);
    /* In this call and the ones below, the host may attach to and detach from any process. */
    void (*libraries)(void *context, void *process, const struct library_change *change);
    void (*forked)(void *context, const struct lifecycle_event *fork);
    void (*execed)(void *context, const struct lifecycle_event *exec);
    void (*exited)(void *context, const struct lifecycle_event *exit);
    /* The thread that watch_anchor has named is gone, while others run on. */
    void (*anchor_exited)(void *context, uint32_t pid, uint32_t tid);
};
