/*
 * --listen. One thread of its own serves every client, from profiles that it asks for at most four
 * times a second, so no client can hold tracing up.
 */
#pragma once

#include "report/metrics.h"
#include "report/text_report.h"
#include "serve/address.h"

struct server;

/* Both are called on the server's thread. */
struct server_source {
    struct profile *(*take_profile)(void *context);
    void (*add_metrics)(void *context, struct metric_table *table); /* may be NULL */
    void *context;
};

struct server_options {
    int socket;        /* that listens, and stays the caller's */
    const char *token; /* NULL: anyone who can connect */
    struct text_options text;
    struct server_source source;
};

struct server *server_start(const struct server_options *options, struct error *error);

/* Streams get a last update, and are told of the end. */
void server_stop(struct server *server);
