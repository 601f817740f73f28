/* Where memtrace listens, and the token that a client needs there. */
#pragma once

#include "base/error.h"
#include "base/user.h"

/* A Unix socket's path, or else a host and a port. */
struct address {
    char *path;
    char *host;
    char *port;
    char *token; /* may be NULL */
};

/* Takes PATH, HOST:PORT, or the URL that memtrace prints. A port without a host is on loopback. */
bool address_parse(struct address *address, const char *text, struct error *error);
void address_free(struct address *address);

/* From the first line of a file, if `path` is set, or else from $MEMTRACE_TOKEN, if that is. */
bool address_read_token(struct address *address, const char *path, struct error *error);
char *address_new_token(void);

/* "HOST:PORT" or the path. */
char *address_describe(const struct address *address);

struct listener {
    int socket;
    int folder; /* of a Unix socket, or -1 */
    char *name;
};

/*
 * A Unix socket is for `owner` alone, who may be NULL. Port 0 becomes the one that was given out.
 */
bool listener_open(struct listener *listener, struct address *address, const struct user *owner,
                   struct error *error);
void listener_close(struct listener *listener);

/* Returns a socket, or -1 and errno. */
int address_connect(const struct address *address);
