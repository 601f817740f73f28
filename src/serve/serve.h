/*
 * serve/ makes a running memtrace's profile available over HTTP. It is the only user of
 * libmicrohttpd.
 *
 * address.h      where memtrace listens, and the token that a client needs there
 * server.h       the thread that serves every client
 * routes.h       checks a request, and chooses its answer
 * pages.h        the latest profile, and the documents that have been made of it
 * subscribers.h  the clients of the stream, and the pages that wait for the end
 * client.h       the other end: follows the stream of another memtrace
 */
#pragma once

#include "report/metrics.h"

/* Where the served figures come from. Both functions are called on the server's thread. */
struct server_source {
    struct profile *(*take_profile)(void *context);
    void (*add_metrics)(void *context, struct metric_table *table); /* may be NULL */
    void *context;
};
