#include "cli/listening.h"

const struct argp_option listening_option_table[] = {
    {NULL, 0, NULL, 0, "Serving:", 9},
    {"listen", KEY_LISTEN, "ADDR", 0,
     "Serve the live page, the dump, metrics, pprof and the stream on a socket's path or HOST:PORT",
     0},
    {"token-file", KEY_TOKEN_FILE, "FILE", 0,
     "The token that TCP needs (default: $MEMTRACE_TOKEN, or else a fresh one)", 0},
    {0},
};

bool listening_set_address(struct listening *listening, const char *text, struct error *error)
{
    if (listening->has_address)
        return error_set(error, "'%s' is a second address; give one", text);
    listening->has_address = true;
    return address_parse(&listening->address, text, error);
}

bool listening_handle(struct listening *listening, int key, const char *value, struct error *error)
{
    if (key == KEY_LISTEN)
        return listening_set_address(listening, value, error) || error_prefix(error, "--listen: ");
    listening->token_path = value;
    return true;
}

bool listening_read_token(struct listening *listening, struct error *error)
{
    if (!listening->has_address)
        return !listening->token_path ||
               error_set(error, "--token-file has no address to guard; add --listen");
    return address_read_token(&listening->address, listening->token_path, error);
}

bool listening_open(struct listening *listening, const struct user *owner, struct error *error)
{
    struct address *address = &listening->address;

    if (!listening->has_address)
        return true;
    listening->made_token = !address->path && !address->token;
    if (listening->made_token)
        address->token = address_new_token();
    listening->is_open = listener_open(&listening->listener, address, owner, error);
    if (!listening->is_open)
        return false;

    AUTO_FREE char *place = address_describe(address);

    if (address->path)
        cli_say("listening on %s", place);
    else if (listening->made_token)
        cli_say("listening on http://%s/?token=%s", place, address->token);
    else
        cli_say("listening on http://%s/ with the token from %s", place,
                listening->token_path ?: "MEMTRACE_TOKEN");
    return true;
}

/* A Unix socket is guarded by its mode, and asks for a token only if it was given a file. */
bool listening_serve(struct listening *listening, const struct server_source *source,
                     const struct text_options *text, struct error *error)
{
    const char *token =
        !listening->address.path || listening->token_path ? listening->address.token : NULL;

    if (listening->is_open)
        listening->server = server_start(
            &(struct server_options){listening->listener.socket, token, *text, *source}, error);
    return !listening->is_open || listening->server;
}

void listening_stop(struct listening *listening)
{
    server_stop(listening->server);
    listening->server = NULL;
    if (listening->is_open)
        listener_close(&listening->listener);
    listening->is_open = false;
}

void listening_close(struct listening *listening)
{
    listening_stop(listening);
    address_free(&listening->address);
}
