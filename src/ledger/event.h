/* What happened in one process, in the order in which it happened. The ledger's only input. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Opaque to the ledger. Zero is no stack. */
struct stack_id {
    uint32_t value;
};

enum event_kind {
    EVENT_ALLOCATED,
    EVENT_FREED,
    /* Another thread can be given the old address before realloc or mremap returns. */
    EVENT_REALLOC_BEGUN, /* address: the old block; has the stack */
    EVENT_REALLOC_ENDED, /* address: the result, which may be 0; has a sample's stack */
    EVENT_MAPPED,
    EVENT_UNMAPPED,
    EVENT_REMAP_BEGUN, /* address, size: the old range; has the stack */
    EVENT_REMAP_ENDED, /* address: the result, or 0 if it failed */
    EVENT_THREAD_ENDED,
    EVENT_DROPPED,       /* size: how many events were lost here */
    EVENT_UNSEEN,        /* calls may have been made here that no probe saw */
    EVENT_RESIDENT,      /* size: the resident bytes */
    EVENT_PROCESS_ENDED, /* the last event */
};

struct event {
    enum event_kind kind;
    uint32_t tid;
    uint64_t time_ns; /* since tracing began */
    uint64_t address;
    uint64_t size;
    struct stack_id stack;
    /* By the allocator itself: a mapping that serves the heap, or a free that may repeat one. */
    bool internal;
    /* An mremap that leaves the old range mapped. */
    bool keeps_source;
    /* In sampled mode: the thread has allocated nothing since the block that it now frees. */
    bool was_temporary;
    uint64_t anonymous_bytes; /* the part of the resident bytes that no file backs */
};
