/*
 * Joins the records of a memtrace.h call. Its arguments come first, then the call with its stack,
 * and last the blocks of a batch. Other threads' records may lie between them.
 */
#pragma once

#include "source/host.h"
#include "wire/records.h"
#include "wire/sampling.h"

/* The caller sets host, sample_interval and seed, and zeroes the rest. */
struct annotation_records {
    const struct source_host *host;
    uint64_t sample_interval; /* 0 for none */
    uint64_t seed;
    VECTOR(struct wire_annotation) waiting; /* for their calls */
    struct sampler batch_sampler;
};

void annotation_records_keep(struct annotation_records *records,
                             const struct wire_annotation *record);
/* Gives the host the call, together with the arguments that were kept for its thread. */
void annotation_records_send(struct annotation_records *records, void *process,
                             struct source_event call);
void annotation_records_send_blocks(struct annotation_records *records, void *process,
                                    const struct wire_blocks *record);
void annotation_records_free(struct annotation_records *records);
