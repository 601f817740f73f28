#include "run/listening.h"

bool listening_open(struct listening *listening, const struct user *owner, say_function *say,
                    struct error *error)
{
    struct address *address = &listening->address;

    if (!listening->has_address)
        return true;

    bool made_token = !address->path && !address->token;
    if (made_token)
        address->token = address_new_token();
    listening->is_open = listener_open(&listening->listener, address, owner, error);
    if (!listening->is_open)
        return false;

    AUTO_FREE char *place = address_describe(address);

    if (address->path)
        say("listening on %s", place);
    else if (made_token)
        say("listening on http://%s/?token=%s", place, address->token);
    else
        say("listening on http://%s/ with the token from %s", place,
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
    if (listening->server)
        server_halt(listening->server);
    if (listening->is_open)
        listener_close(&listening->listener);
    listening->is_open = false;
}

void listening_tell_end(struct listening *listening, const struct profile *profile,
                        const char *outcome)
{
    if (listening->server)
        server_tell_end(listening->server, profile, outcome);
}

void listening_close(struct listening *listening)
{
    listening_stop(listening);
    if (listening->server)
        server_destroy(listening->server);
    listening->server = NULL;
    address_free(&listening->address);
}
