/* Counts the calls of memtrace.h that were wrong in some way, for the notes of a report. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

/* A call that gives a larger size than this is taken for a mistake. */
#define MAX_BLOCK_BYTES (UINT64_C(1) << 44)

enum misuse {
    MISUSE_NULL_NAME,
    MISUSE_UNREADABLE_TEXT,
    MISUSE_LONG_TEXT,
    MISUSE_STRAY_LEAVE,
    MISUSE_OPEN_SCOPE,
    MISUSE_DEEP_SCOPE,
    MISUSE_UNKNOWN_SCOPE,
    MISUSE_UNKNOWN_BLOCK,
    MISUSE_IMPOSSIBLE_BLOCK,
    MISUSE_REPEATED_BLOCK,
    MISUSE_UNKNOWN_STORAGE,
    MISUSE_HUGE_BATCH,
    MISUSE_UNREADABLE_BATCH,
    MISUSE_UNKNOWN_CALL,
    /* These two are requests to valgrind. */
    MISUSE_NESTED_MEMPOOL,
    MISUSE_ASKED_MEMPOOL,
    MISUSE_COUNT,
};

struct misuses {
    uint64_t counts[MISUSE_COUNT];
};

/* Adds a note for each kind that has occurred. */
void misuses_describe(const struct misuses *misuses, string_list *notes);
