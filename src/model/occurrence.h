/* What a ledger tells an observer, as it happens. */
#pragma once

#include "model/event.h"
#include "model/figures.h"

enum occurrence_kind {
    OCCURRENCE_ALLOC, /* also when the block gets a tag */
    OCCURRENCE_CLOSE,
    OCCURRENCE_ADAPT,
    OCCURRENCE_LEAK,
    OCCURRENCE_FINDING,
    OCCURRENCE_KIND_COUNT,
};

/* Its strings last as long as the run. */
struct occurrence {
    enum occurrence_kind kind;
    uint32_t tid;
    uint64_t time_ns;
    bool is_held; /* its thread waits in the call */
    bool is_tagging;
    struct stack_id stack;

    uint64_t address;
    uint64_t size;
    uint64_t block_id; /* 0 where no block is known, and then the next two say nothing */
    enum storage storage;
    struct stack_id allocated_at;
    struct labels labels;

    const char *detail; /* what an adaptation did, or why a block has leaked */
    const char *to_origin;
    enum finding_kind finding;
    const char *freed_by; /* as in struct finding_figures */
};

struct observer {
    unsigned kinds; /* a bit for each that it wants */
    void (*observe)(void *context, const struct occurrence *occurrence);
    void *context;
};
