/*
 * Watches every process's memory, and opens a case on one that keeps growing: a window of tracing
 * that ends in a dump. Processes that carry the gate are sampled all the time.
 */
#pragma once

#include "analysis/folding.h"
#include "daemon/dump_folder.h"
#include "report/metrics.h"
#include "trace/tracer.h"

struct daemon;

enum {
    DAEMON_MAX_CASE_TRACERS = 4 /* and one more serves all gated processes */
};

struct daemon_options {
    uint64_t interval_ns;
    uint64_t window_ns;
    uint64_t least_growth;
    struct tracer_options tracer; /* whose sample interval is for the gates */
    const struct folding_options *folding;
    struct dump_folder *folder;
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

struct daemon *daemon_create(const struct daemon_options *options);

/* Closes the open cases, each with its dump. */
void daemon_destroy(struct daemon *daemon);

/* Does what is due, and returns when more will be. */
uint64_t daemon_step(struct daemon *daemon);

/* Writes a dump of each process that is being traced. */
void daemon_dump_all(struct daemon *daemon);

/*
 * Any thread may make these two calls. The profile has the open cases, the latest closed ones, and
 * the gated processes.
 */
struct profile *daemon_profile(struct daemon *daemon);
void daemon_add_metrics(struct daemon *daemon, struct metric_table *table);
