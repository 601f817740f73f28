#include "serve/client.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    RETRY_MS = 250,
    SILENCE_SECONDS = 30,
    PIECE_BYTES = 256 << 10,
    MAX_LINE_BYTES = 1 << 30,
};

static void hang_up(struct client *client, const char *absence)
{
    cleanup_descriptor(&client->socket);
    client->socket = -1;
    client->retry_ns = clock_now_ns() + RETRY_MS * MILLISECOND_NS;
    client->absence = absence;
    client->is_live = client->has_status = false;
    client->input.count = 0;
}

/* HTTP/1.0 makes the answer plain lines, without chunks. */
static bool call(struct client *client, struct error *error)
{
    const char *token = client->address->token;
    AUTO_FREE char *request =
        string_format("GET /events HTTP/1.0\r\nHost: memtrace\r\n%s%s%s\r\n",
                      token ? "Authorization: Bearer " : "", token ?: "", token ? "\r\n" : "");

    client->socket = address_connect(client->address);
    if (client->socket < 0 && errno == EACCES)
        return error_set(error, "its socket is for its owner alone; run this with sudo");
    if (client->socket < 0 || send(client->socket, request, strlen(request), MSG_NOSIGNAL) < 0)
        hang_up(client, client->absence ?: "nothing listens there yet");
    client->heard_ns = clock_now_ns();
    return true;
}

static bool take_status(struct client *client, const char *line, struct error *error)
{
    const char *space = text_starts_with(line, "HTTP/") ? strchr(line, ' ') : NULL;
    long status = space ? strtol(space, NULL, 10) : 0;

    if (status == 401)
        return error_set(error, "it %s; give --token-file, or set MEMTRACE_TOKEN",
                         client->address->token ? "refuses this token" : "needs a token");
    if (status >= 500) {
        hang_up(client, "it is busy");
        return true;
    }
    client->has_status = true;
    stream_reader_restart(client->reader);
    return status == 200 ||
           error_set(error, "it is not a memtrace; give the address of one that listens");
}

static bool take_line(struct client *client, const char *line, struct error *error)
{
    if (!client->has_status)
        return take_status(client, line, error);

    enum stream_news news = stream_read_line(client->reader, line, error);

    client->is_live |= news == STREAM_UPDATED;
    if (news == STREAM_ENDED)
        hang_up(client, "its run has ended");
    return news != STREAM_BROKEN;
}

static bool take_lines(struct client *client, size_t searched, struct error *error)
{
    char *text = client->input.items;
    size_t start = 0;

    for (char *end; client->socket >= 0 &&
                    (end = memchr(text + searched, '\n', client->input.count - searched));) {
        *end = '\0';
        if (!take_line(client, text + start, error))
            return false;
        start = searched = (size_t)(end + 1 - text);
    }
    if (client->socket >= 0 && start)
        memmove(text, text + start, client->input.count -= start);
    return client->input.count < MAX_LINE_BYTES ||
           error_set(error, "its stream has a line of over 1 GiB; trace fewer processes");
}

bool client_step(struct client *client, struct error *error)
{
    size_t before = client->input.count;

    if (client->socket < 0)
        return clock_now_ns() < client->retry_ns || call(client, error);
    vector_reserve(&client->input, before + PIECE_BYTES);

    ssize_t size = recv(client->socket, client->input.items + before, PIECE_BYTES, MSG_DONTWAIT);

    if (size > 0) {
        client->heard_ns = clock_now_ns();
        client->input.count += (size_t)size;
        return take_lines(client, before, error);
    }
    if (size == 0 || errno != EAGAIN ||
        clock_now_ns() - client->heard_ns > SILENCE_SECONDS * SECOND_NS)
        hang_up(client, "the connection was lost");
    return true;
}

struct client client_create(const struct address *address)
{
    return (struct client){address, stream_reader_create(), .socket = -1};
}

void client_free(struct client *client)
{
    cleanup_descriptor(&client->socket);
    stream_reader_destroy(client->reader);
    vector_free(&client->input);
}
