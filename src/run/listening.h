/* The server of a run or of the daemon, from its address to its end. */
#pragma once

#include "run/say.h"
#include "serve/server.h"

struct listening {
    /* The caller sets these if there is an address, and zeroes the rest. */
    bool has_address;
    struct address address;
    const char *token_path;

    bool is_open;
    struct listener listener;
    struct server *server;
};

/* Without an address, these do nothing. TCP gets a fresh token if it has none. */
bool listening_open(struct listening *listening, const struct user *owner, say_function *say,
                    struct error *error);
bool listening_serve(struct listening *listening, const struct server_source *source,
                     const struct text_options *text, struct error *error);
/* Gives up the address. Pages that are open stay connected, to be told of the end. */
void listening_stop(struct listening *listening);
/* After the stop. `outcome` is a sentence on where the dump is. */
void listening_tell_end(struct listening *listening, const struct profile *profile,
                        const char *outcome);

/* Stops it too, and frees the address. */
void listening_close(struct listening *listening);
