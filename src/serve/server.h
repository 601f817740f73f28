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

/*
 * Streams get a last update, and are told of the end. The server then takes no more requests, and
 * no longer uses its source or its socket. Open pages stay connected.
 */
void server_halt(struct server *server);
/*
 * After the halt, gives the open pages their final figures, and a sentence on where the dump is. It
 * may be called again when more is known.
 */
void server_tell_end(struct server *server, const struct profile *profile, const char *outcome);
/* After the halt. It waits a while for pages that have yet to read their figures. */
void server_destroy(struct server *server);
