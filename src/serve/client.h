/* Follows the stream of a memtrace that listens, and connects again whenever that is gone. */
#pragma once

#include "dump/stream.h"
#include "serve/address.h"

struct client {
    const struct address *address;
    struct stream_reader *reader;
    int socket; /* or -1 */
    uint64_t retry_ns;
    uint64_t heard_ns;
    bool has_status;
    bool is_live;        /* an update has come on this connection */
    const char *absence; /* else why not */
    VECTOR(char) input;
};

struct client client_create(const struct address *address);
void client_free(struct client *client);

/* Reads what has come, without waiting for more. Fails if trying again would be of no use. */
bool client_step(struct client *client, struct error *error);
