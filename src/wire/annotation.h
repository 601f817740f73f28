/* The calls of memtrace.h, as BPF and the ledger know them. Built programs fix the numbers. */
#pragma once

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
};

enum {
    ANNOTATION_ARGUMENTS = 4,
    ANNOTATION_TEXTS = 2,
    ANNOTATION_TEXT_SIZE = 512,
    ANNOTATION_MAX_BATCH = 1 << 18,
};

enum text_state {
    TEXT_NULL,
    TEXT_WHOLE,
    TEXT_CUT,
    TEXT_UNREADABLE,
};
