/*
 * daemon/ watches every process's memory, and opens a case on one that keeps growing: a window of
 * tracing that ends in a dump. Processes that carry the gate are sampled all the time.
 *
 * census.h, rise.h  each process's resident memory, and whether it keeps growing
 * cases.h           the cases that are open
 * gated.h           the one tracer of all processes that carry the gate
 * conclusion.h      a profile's dump, and its lines in the log
 * closed_cases.h    the latest results, which are kept for the page and the metrics
 *
 * One thread changes all of these. Those that the server's thread reads have a lock of their own.
 */
#pragma once

#include "daemon/options.h"
#include "report/metrics.h"

struct daemon;

struct daemon *daemon_create(const struct daemon_options *options);

/* Closes the open cases, each with its dump, and returns the last profile. */
struct profile *daemon_finish(struct daemon *daemon);
/* Closes them too, if that has not been done. */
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
