/*
 * The server of --listen. One thread of its own serves every client, from profiles that it asks for
 * at most four times a second, so no client can hold tracing up.
 */
#pragma once

#include "report/text_report.h"
#include "serve/address.h"
#include "serve/serve.h"

struct server;

struct server_options {
    int socket;        /* It listens already, and the caller closes it. */
    const char *token; /* With NULL, anyone who can connect is served. */
    struct text_options text;
    struct server_source source;
};

struct server *server_start(const struct server_options *options, struct error *error);

/* Streams get a last update, and are told of the end. */
void server_stop(struct server *server);
