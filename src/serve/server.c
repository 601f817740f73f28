#include "serve/server.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/json_writer.h"
#include "report/html.h"
#include "serve/routes.h"

enum {
    MAX_CONNECTIONS = 64,
    MAX_REQUEST_BYTES = 16 << 10,
    IDLE_SECONDS = 15,
    FAREWELL_MS = 500,
    LAST_FIGURES_MS = 10000,
};

struct server {
    struct pages pages;
    struct subscribers subscribers;
    struct routes routes;

    struct MHD_Daemon *http;
    pthread_t thread;
    bool has_thread;
    int stopper; /* an eventfd that ends the thread */
};

/* A request is answered once it has been read, so that its connection can be used again. */
static enum MHD_Result answer(void *routes, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version __attribute__((unused)),
                              const char *body __attribute__((unused)), size_t *body_size,
                              void **request)
{
    if (*body_size)
        return MHD_NO;
    if (!*request && strcmp(method, MHD_HTTP_METHOD_GET) == 0) {
        *request = routes;
        return MHD_YES;
    }
    return routes_answer(routes, connection, method, path);
}

static int wait_ms(struct server *server)
{
    MHD_UNSIGNED_LONG_LONG limit = INT32_MAX;
    uint64_t now_ns = clock_now_ns();
    uint64_t stale_ns = server->pages.stale_ns;

    MHD_get_timeout(server->http, &limit);
    if (server->pages.profile || server->subscribers.list.count)
        limit = MIN(limit, stale_ns > now_ns ? (stale_ns - now_ns) / MILLISECOND_NS + 1 : 0);
    return (int)MIN(limit, INT32_MAX);
}

/* Streams get a new profile. Without any, the old one is freed, and a request will ask for one. */
static void renew_profile(struct server *server)
{
    pages_drop(&server->pages);
    subscribers_update(&server->subscribers, &server->pages);
}

static void flush(struct server *server, bool only_pages, uint64_t limit_ms)
{
    uint64_t deadline_ns = clock_now_ns() + limit_ms * MILLISECOND_NS;
    size_t backlog;

    do {
        backlog = subscribers_backlog(&server->subscribers, only_pages);
        MHD_run(server->http);
        if (backlog && subscribers_backlog(&server->subscribers, only_pages) >= backlog)
            clock_sleep_ns(MILLISECOND_NS);
    } while (backlog && clock_now_ns() < deadline_ns);
}

static unsigned count_connections(struct server *server)
{
    return MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
}

/*
 * At its limit of connections the library stops listening. It listens again only in a run that
 * starts with room for one more, so each run that closes a connection is followed by another.
 */
static void run_connections(struct server *server)
{
    unsigned before;

    do {
        before = count_connections(server);
        MHD_run(server->http);
    } while (count_connections(server) < before);
}

static void *serve(void *argument)
{
    struct server *server = argument;
    struct pollfd sources[] = {
        {server->stopper, POLLIN, 0},
        {MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0}};

    run_connections(server);
    while (!sources[0].revents) {
        poll(sources, ARRAY_LENGTH(sources), wait_ms(server));
        if (clock_now_ns() >= server->pages.stale_ns)
            renew_profile(server);
        run_connections(server);
    }
    return NULL;
}

static bool start_thread(struct server *server)
{
    return server->has_thread = pthread_create(&server->thread, NULL, serve, server) == 0;
}

/* The server has no lock. Another thread stops this one, makes its change, and starts it again. */
static void stop_thread(struct server *server)
{
    eventfd_t ignored;

    if (!server->has_thread)
        return;
    eventfd_write(server->stopper, 1);
    pthread_join(server->thread, NULL);
    eventfd_read(server->stopper, &ignored);
    server->has_thread = false;
}

static void destroy(struct server *server)
{
    if (server->http) {
        MHD_quiesce_daemon(server->http);
        MHD_stop_daemon(server->http);
    }
    pages_drop(&server->pages);
    vector_free(&server->subscribers.list);
    cleanup_descriptor(&server->stopper);
    free(server);
}

struct server *server_start(const struct server_options *options, struct error *error)
{
    struct server *server = memory_zeroed(1, sizeof(*server));

    server->pages = (struct pages){.source = options->source, .text = options->text};
    server->pages.text.is_live = true;
    server->routes = (struct routes){options->token, &server->pages, &server->subscribers, false};
    server->stopper = eventfd(0, EFD_CLOEXEC);
    server->http = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, answer, &server->routes,
        MHD_OPTION_LISTEN_SOCKET, options->socket, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (server->http && server->stopper >= 0 && start_thread(server))
        return server;
    error_set(error, "cannot start the server; check the limits in `ulimit -a`");
    destroy(server);
    return NULL;
}

void server_halt(struct server *server)
{
    if (server->routes.is_halted)
        return;
    stop_thread(server);
    server->subscribers.is_closing = true;
    renew_profile(server);
    subscribers_tell_pages(&server->subscribers, "halt", "null");
    flush(server, false, FAREWELL_MS);
    server->routes.is_halted = true;
    pages_drop(&server->pages);
    MHD_quiesce_daemon(server->http);
    start_thread(server);
}

static void tell_figures(struct server *server, const struct profile *profile)
{
    struct text_buffer buffer;

    html_write_data(text_buffer_open(&buffer), profile, &server->pages.text);

    AUTO_FREE char *json = text_buffer_close(&buffer);

    subscribers_tell_pages(&server->subscribers, "figures", json);
}

static void tell_outcome(struct server *server, const char *outcome)
{
    struct text_buffer buffer;
    AUTO_FREE struct json_writer *writer = json_writer_create(text_buffer_open(&buffer));

    json_put_string(writer, NULL, outcome);
    json_finish(writer);

    AUTO_FREE char *json = text_buffer_close(&buffer);

    subscribers_tell_pages(&server->subscribers, "end", json);
}

/* The outcome goes first, since the figures may be too large to arrive. */
void server_tell_end(struct server *server, const struct profile *profile, const char *outcome)
{
    stop_thread(server);
    tell_outcome(server, outcome);
    if (subscribers_have_pages(&server->subscribers) && budget_has_room_for_view())
        tell_figures(server, profile);
    start_thread(server);
}

void server_destroy(struct server *server)
{
    stop_thread(server);
    subscribers_dismiss(&server->subscribers);
    flush(server, true, LAST_FIGURES_MS);
    destroy(server);
}
