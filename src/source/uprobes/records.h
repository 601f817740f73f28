/* Turns the ring's records into calls of the host. */
#pragma once

#include "source/source.h"
#include "source/uprobes/annotations.h"
#include "source/uprobes/attachments.h"
#include "source/uprobes/ring.h"
#include "source/uprobes/stack_copies.h"

struct records {
    struct source_host host;
    struct ring ring;
    const struct attachments *attachments;
    struct stack_store *stacks;
    bool is_sampled;
    struct stack_copies copies;
    struct annotation_records annotations;
    struct walked_stack walked;
};

/* The struct must be zeroed. The caller opens the ring, and records_free closes it. */
void records_begin(struct records *records, const struct source_options *options,
                   const struct source_host *host, const struct attachments *attachments);
/* See `deliver` in source/source.h. */
bool records_deliver(struct records *records, uint64_t mark, bool is_patient);
void records_free(struct records *records);
