/* --listen and --token-file, which a traced run and the daemon both take. */
#pragma once

#include "cli/cli.h"
#include "run/listening.h"

enum {
    KEY_LISTEN = 1024,
    KEY_TOKEN_FILE,
};

extern const struct argp_option listening_option_table[];

static inline bool listening_options_has(int key)
{
    return key == KEY_LISTEN || key == KEY_TOKEN_FILE;
}

bool listening_options_handle(struct listening *listening, int key, const char *value,
                              struct error *error);
bool listening_options_set_address(struct listening *listening, const char *text,
                                   struct error *error);

/* Call it once all options have been read. */
bool listening_options_read_token(struct listening *listening, struct error *error);
