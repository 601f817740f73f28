/* What happened in one process, in the order in which it happened. The ledger's only input. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/heap_call.h"
#include "wire/allocators.h"
#include "wire/annotation.h"

/* Opaque to the ledger. Zero is no stack. */
struct stack_id {
    uint32_t value;
};

enum event_kind {
    EVENT_ALLOCATED,
    EVENT_FREED, /* size: what a sized delete was told, or 0 if that is unknown */
    /* Another thread can be given the old address before realloc or mremap returns. */
    EVENT_REALLOC_BEGUN, /* address: the old block; has the stack */
    EVENT_REALLOC_ENDED, /* address: the result, which may be 0; has a sample's stack */
    EVENT_MAPPED,
    EVENT_UNMAPPED,
    EVENT_REMAP_BEGUN,       /* address, size: the old range; has the stack */
    EVENT_REMAP_ENDED,       /* address: the result, or 0 if it failed */
    EVENT_BREAK_MOVED,       /* address: the old break; size: the change, which may be negative */
    EVENT_DETACHED,          /* shmdt: the mapping that starts at the address goes as a whole */
    EVENT_TOUCHED,           /* a sampled page fault; size: the bytes that it stands for */
    EVENT_OBJECT_MADE,       /* by Python's own allocator */
    EVENT_OBJECT_FREED,      /* has no stack, and may be for a block of malloc's */
    EVENT_ANNOTATIONS_FOUND, /* its code uses memtrace.h */
    EVENT_ANNOTATED,
    EVENT_BATCHED, /* a block of the thread's latest memtrace_alloc_many */
    EVENT_BATCH_CUT,
    EVENT_REQUESTS_MISSED, /* not all of its requests to valgrind are seen */

    EVENT_FORKED, /* a child's first event; address: the thread of its parent that forked */
    EVENT_THREAD_ENDED,
    EVENT_DROPPED,          /* a gap; size: how many lost events to count, which may be 0 */
    EVENT_UNSEEN,           /* calls may have been made here that no probe saw */
    EVENT_UNSEEN_RETURN,    /* a call from before those may only now have returned its block */
    EVENT_RESIDENT,         /* size: the resident bytes; has a reading */
    EVENT_INTERVAL_WIDENED, /* size: the interval at which its heap is sampled from now on */
    EVENT_PROCESS_ENDED,    /* the last event */
};

struct annotation_text {
    enum text_state state;
    const char *bytes;
};

struct annotation {
    uint32_t call; /* an enum annotation_call, unless the header was newer */
    uint64_t arguments[ANNOTATION_ARGUMENTS];
    struct annotation_text texts[ANNOTATION_TEXTS]; /* those among the arguments, in order */
};

struct resident_reading {
    uint64_t anonymous_bytes; /* the resident bytes that no file backs */
    uint64_t data_bytes;      /* these two are as in struct resident_course */
    uint64_t file_bytes;
};

struct event {
    enum event_kind kind;
    uint32_t tid;
    uint64_t time_ns; /* since tracing began */
    uint64_t address;
    uint64_t size;
    struct stack_id stack;
    union heap_call call; /* for the events up to EVENT_REALLOC_ENDED, in exact mode */
    /* By the allocator itself: a mapping that serves the heap, or a free that may repeat one. */
    bool internal;
    /* A block that the allocator takes for itself. The program cannot have lost it. */
    bool is_allocators_own;
    /* An mremap that leaves the old range mapped. */
    bool keeps_source;
    /* In sampled mode: the thread has allocated nothing since the block that it now frees. */
    bool was_temporary;
    /* An unmapping by mapping a file there. */
    bool is_replaced;
    /* A mapping of a memfd or tmpfs file, or of System V. */
    bool is_shared;
    /* A shared mapping of no file. */
    bool is_for_children;
    /* A mapping whose address the program has chosen, or that holds code. */
    bool needs_no_pointer;
    /* The thread waits in its call until the event has been applied. */
    bool is_held;

    uint64_t sample_interval; /* at which a block was sampled, or 0 for that of the run */
    const struct annotation *annotation;
    const struct resident_reading *resident; /* may be NULL */
};
