/* The inside of a server, for the files of this folder. */
#pragma once

#include <microhttpd.h>
#include <pthread.h>

#include "serve/server.h"

enum {
    UPDATE_MS = 250,
    PAGE_COUNT = 5,
};

struct server {
    struct server_options options;
    struct MHD_Daemon *http;
    pthread_t thread;
    int stopper;
    bool is_stopping;

    /* The latest profile, and what has been made of it */
    struct profile *profile;
    struct MHD_Response *pages[PAGE_COUNT];
    uint64_t stale_ns;

    VECTOR(struct subscriber *) subscribers;
};

/* server.c */
const struct profile *server_profile(struct server *server);

/* routes.c */
enum MHD_Result routes_answer(struct server *server, struct MHD_Connection *connection,
                              const char *method, const char *path);
void routes_add_headers(struct MHD_Response *response, const char *type);

/* subscribers.c: NULL if there are too many. */
struct MHD_Response *subscribers_add(struct server *server, struct MHD_Connection *connection);
void subscribers_update(struct server *server, bool is_last);
