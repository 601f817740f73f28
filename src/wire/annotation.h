/* The calls of memtrace.h, as BPF, the gate and the ledger know them. Built programs fix the
 * numbers. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum annotation_call {
    ANNOTATE_SCOPE_ENTER = 1,
    ANNOTATE_SCOPE_LEAVE,
    ANNOTATE_SCOPE_CLOSE,
    ANNOTATE_TAG,
    ANNOTATE_ALLOC,
    ANNOTATE_ALLOC_MANY,
    ANNOTATE_FREE,
    ANNOTATE_FREE_ALL,
    ANNOTATE_MOVE,
    ANNOTATE_CANCEL,
    ANNOTATE_USE,
    ANNOTATE_ADAPT,
    ANNOTATE_FRAME,

    /* The gate sends these for LeakSanitizer's functions. The first has the record's address. */
    ANNOTATE_IGNORE = 0x100,
    ANNOTATE_IGNORING_BEGUN,
    ANNOTATE_IGNORING_ENDED,
    /* And this for a request to valgrind, with an enum client_request as the record's address. */
    ANNOTATE_CLIENT_REQUEST,
};

/* valgrind's numbers for the requests that tell of a program's own allocator. */
enum client_request {
    CLIENT_MALLOCLIKE_BLOCK = 0x1301,
    CLIENT_FREELIKE_BLOCK,
    CLIENT_CREATE_MEMPOOL,
    CLIENT_DESTROY_MEMPOOL,
    CLIENT_MEMPOOL_ALLOC,
    CLIENT_MEMPOOL_FREE,
    CLIENT_MEMPOOL_TRIM,
    CLIENT_MOVE_MEMPOOL,
    CLIENT_MEMPOOL_CHANGE,
    CLIENT_MEMPOOL_EXISTS,
    CLIENT_RESIZEINPLACE_BLOCK,
};

enum {
    ANNOTATION_ARGUMENTS = 4,
    ANNOTATION_TEXTS = 2,
    ANNOTATION_TEXT_SIZE = 512,
    ANNOTATION_MAX_BATCH = 1 << 18,
};

/* memtrace_ignore is a call of memtrace_tag with no origin and with this type. */
#define ANNOTATION_IGNORED_TYPE "memtrace_ignore"

enum text_state {
    TEXT_NULL,
    TEXT_WHOLE,
    TEXT_CUT,
    TEXT_UNREADABLE,
};

/* Which of a call's arguments is its first text, or 0 if it has none. */
static inline __attribute__((always_inline)) __u64 annotation_first_text(__u32 call, __u64 first,
                                                                         __u64 second, __u64 fourth)
{
    if (call == ANNOTATE_TAG)
        return second;
    if (call == ANNOTATE_ADAPT)
        return fourth;
    return call == ANNOTATE_SCOPE_LEAVE || call >= ANNOTATE_USE ? 0 : first;
}

/* In sampled mode a block's end makes no finding. */
static inline __attribute__((always_inline)) bool annotation_needs_stack(__u32 call, bool samples)
{
    if (call >= ANNOTATE_FREE && call <= ANNOTATE_USE)
        return !samples;
    if (call == ANNOTATE_CLIENT_REQUEST)
        return true;
    return call >= ANNOTATE_SCOPE_CLOSE && call <= ANNOTATE_ADAPT && call != ANNOTATE_TAG;
}
