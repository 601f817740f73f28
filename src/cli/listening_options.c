#include "cli/listening_options.h"

const struct argp_option listening_option_table[] = {
    {NULL, 0, NULL, 0, "Serving:", 9},
    {"listen", KEY_LISTEN, "ADDR", 0,
     "Serve the live page, the dump, metrics, pprof and the stream on a socket's path or HOST:PORT",
     0},
    {"token-file", KEY_TOKEN_FILE, "FILE", 0,
     "The token that TCP needs (default: $MEMTRACE_TOKEN, or else a fresh one)", 0},
    {0},
};

bool listening_options_set_address(struct listening *listening, const char *text,
                                   struct error *error)
{
    if (listening->has_address)
        return error_set(error, "'%s' is a second address; give one", text);
    listening->has_address = true;
    return address_parse(&listening->address, text, error);
}

bool listening_options_handle(struct listening *listening, int key, const char *value,
                              struct error *error)
{
    if (key == KEY_LISTEN)
        return listening_options_set_address(listening, value, error) ||
               error_prefix(error, "--listen: ");
    listening->token_path = value;
    return true;
}

bool listening_options_read_token(struct listening *listening, struct error *error)
{
    if (!listening->has_address)
        return !listening->token_path ||
               error_set(error, "--token-file has no address to guard; add --listen");
    return address_read_token(&listening->address, listening->token_path, error);
}
