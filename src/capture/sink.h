/* Where a capture delivers what it sees. */
#pragma once

#include "inspect/inspect.h"
#include "model/event.h"
#include "model/listed_block.h"
#include "model/process_facts.h"

enum scan_occasion {
    SCAN_IN_PASSING,  /* the process runs on, and so does its trace */
    SCAN_BEFORE_EXEC, /* which may yet fail */
    SCAN_AT_END,      /* no event will follow, if this try succeeds */
};

struct scan_request {
    struct inspection inspection;
    enum scan_occasion occasion;
    bool is_last_try; /* no event will follow, even if this try fails */
};

enum look_occasion {
    LOOK_IN_PASSING,
    LOOK_FOR_SNAPSHOT,
    LOOK_AT_EXIT,   /* it waits, and its memory is about to go */
    LOOK_AT_FINISH, /* it has had its last event, and runs on */
};

/* A chance to find out where a process's resident memory is. */
struct look_offer {
    enum look_occasion occasion;
    uint32_t tid;                /* a running thread */
    const struct code_map *code; /* only until the call returns */
};

struct capture_sink {
    void *context;
    /*
     * Returns what is to receive the process's events. `parent` is set for a fork. The facts are
     * updated in place, and last until capture_forget.
     */
    void *(*add_process)(void *context, const struct process_facts *facts, void *parent);
    /* The process has had its last event. */
    void (*end_process)(void *context, void *process);
    void (*apply)(void *process, const struct event *event);
    bool (*prefetch)(void *process, uint64_t address);
    struct heap_state (*heap_state)(void *process);
    /* The process is paused, and all its events have been applied. */
    void (*read_memory)(void *context, void *process, const struct scan_request *request);
    /*
     * Follows read_memory, before any further event. Unless it `is_whole`, what was read is
     * worthless.
     */
    void (*conclude_scan)(void *context, void *process, bool is_whole, uint64_t pause_ns);
    /* The exec has succeeded, so the scan that came before it is the last. */
    void (*confirm_scan)(void *context, void *process);
    /* Every call is seen from now on. A launched command waits until this returns. */
    void (*ready)(void *context);
    /* What the user should know now. It comes after `ready`. */
    void (*notice)(void *context, const char *text);
    /* The addresses of the live heap blocks. */
    address_list (*list_blocks)(void *process);
    /* Comes after each reading of the process's resident memory. It may be NULL. */
    void (*offer_look)(void *context, void *process, const struct look_offer *offer);
};
