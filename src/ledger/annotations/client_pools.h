/*
 * valgrind's MALLOCLIKE and mempool requests, as calls of one pool. Its blocks from mempools are
 * also kept by the address that names their mempool, since that may end them all at once.
 */
#pragma once

#include "ledger/annotations/pools.h"

#define CLIENT_POOL_NAME "valgrind"

/* The owner sets `pools`, and zeroes the rest. */
struct client_pools {
    struct pools *pools;
    WORD_MAP(struct mempool) mempools; /* those that have blocks, so at most one for each block */
};

/* For ANNOTATE_CLIENT_REQUEST. `name` is the ledger's copy of CLIENT_POOL_NAME. */
void client_pools_apply(struct client_pools *client, struct annotated_thread *thread,
                        const char *name, const struct event *event);
/* Some requests are not seen, so the others prove nothing. The pool's blocks are cancelled. */
void client_pools_give_up(struct client_pools *client, const char *name);

void client_pools_inherit(struct client_pools *child, const struct client_pools *parent);
void client_pools_free(struct client_pools *client);
