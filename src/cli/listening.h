/* --listen and --token-file, from the command line to a running server. It starts zeroed. */
#pragma once

#include "cli/cli.h"
#include "serve/server.h"

enum {
    KEY_LISTEN = 1024,
    KEY_TOKEN_FILE,
};

struct listening {
    bool has_address;
    struct address address;
    const char *token_path;

    bool is_open;
    bool made_token;
    struct listener listener;
    struct server *server;
};

extern const struct argp_option listening_option_table[];

static inline bool listening_has_option(int key)
{
    return key == KEY_LISTEN || key == KEY_TOKEN_FILE;
}

bool listening_handle(struct listening *listening, int key, const char *value, struct error *error);
bool listening_set_address(struct listening *listening, const char *text, struct error *error);

/* Once the options have been read. */
bool listening_read_token(struct listening *listening, struct error *error);

/* Without an address, these do nothing. TCP gets a fresh token if it has none. */
bool listening_open(struct listening *listening, const struct user *owner, struct error *error);
bool listening_serve(struct listening *listening, const struct server_source *source,
                     const struct text_options *text, struct error *error);
void listening_stop(struct listening *listening);

void listening_close(struct listening *listening);
