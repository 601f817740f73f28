/*
 * The open cases. Each follows one growing process for a window of time, with a tracer of its own
 * or through the samples of its gate, and is then concluded. A process that is too busy for uprobes
 * gets a spliced gate instead, and its case lasts until the samples give a verdict.
 */
#pragma once

#include "daemon/census.h"
#include "daemon/closed_cases.h"
#include "daemon/gated.h"

struct cases {
    const struct daemon_options *options;
    uint64_t daemon_start_ns;
    struct gated *gated;
    struct closed_cases *closed;

    pthread_mutex_t lock; /* for changing the list, and for reading it on another thread */
    VECTOR(struct open_case) list;
    _Atomic uint64_t ever_opened;
};

void cases_init(struct cases *cases, const struct daemon_options *options, uint64_t daemon_start_ns,
                struct gated *gated, struct closed_cases *closed);
/* The caller has closed all cases. */
void cases_free(struct cases *cases);

/* Opens a case if the process grows, has rested since its last one, and a tracer is free. */
void cases_consider(struct cases *cases, struct counted_process *process);

/* Closes those whose window is over, or whose process has ended. */
void cases_close_due(struct cases *cases);
void cases_close_all(struct cases *cases);
/* Returns whether that gated process had a case. */
bool cases_close_gated(struct cases *cases, uint32_t pid);

/* These two take what the cases with a tracer of their own have recorded so far. */
void cases_dump_all(struct cases *cases);
/* Any thread may call this one. */
void cases_append(struct cases *cases, struct profile *profile);
