/*
 * Joins the records of a memtrace.h call. Its arguments come first, then the call with its stack,
 * and last the blocks of a batch. Other threads' records may lie between them.
 */
#pragma once

#include "source/translation.h"

/* The caller sets host and batches, and zeroes the rest. */
struct annotation_records {
    const struct source_host *host;
    struct pool_sampling batches;           /* a batch takes one trap whatever is sampled */
    VECTOR(struct wire_annotation) waiting; /* for their calls */
};

void annotation_records_keep(struct annotation_records *records,
                             const struct wire_annotation *record);
/* Gives the host the call, together with the arguments that were kept for its thread. */
void annotation_records_send(struct annotation_records *records, void *process,
                             struct source_event call);
void annotation_records_send_blocks(struct annotation_records *records, void *process,
                                    const struct wire_blocks *record);
void annotation_records_free(struct annotation_records *records);
