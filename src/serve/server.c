#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "serve/state.h"

enum {
    MAX_CONNECTIONS = 64,
    MAX_REQUEST_BYTES = 16 << 10,
    IDLE_SECONDS = 15,
    REST_FACTOR = 3, /* times as long as a profile took */
    FAREWELL_MS = 500,
};

static void drop_profile(struct server *server)
{
    for (size_t i = 0; i < PAGE_COUNT; i++) {
        if (server->pages[i])
            MHD_destroy_response(server->pages[i]);
        server->pages[i] = NULL;
    }
    profile_destroy(server->profile);
    server->profile = NULL;
}

const struct profile *server_profile(struct server *server)
{
    const struct server_source *source = &server->options.source;
    uint64_t start_ns = clock_now_ns();

    if (server->profile && start_ns < server->stale_ns)
        return server->profile;
    drop_profile(server);
    server->profile = source->take_profile(source->context);

    uint64_t took_ns = clock_now_ns() - start_ns;

    server->stale_ns = start_ns + MAX(UPDATE_MS * MILLISECOND_NS,
                                      took_ns + MIN(REST_FACTOR * took_ns, 2 * SECOND_NS));
    return server->profile;
}

/* A request is answered once it has been read, so that its connection can be used again. */
static enum MHD_Result answer(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version __attribute__((unused)),
                              const char *body __attribute__((unused)), size_t *body_size,
                              void **request)
{
    if (*body_size)
        return MHD_NO;
    if (!*request && strcmp(method, MHD_HTTP_METHOD_GET) == 0) {
        *request = server;
        return MHD_YES;
    }
    return routes_answer(server, connection, method, path);
}

static int wait_ms(struct server *server)
{
    MHD_UNSIGNED_LONG_LONG limit = INT32_MAX;
    uint64_t now_ns = clock_now_ns();

    MHD_get_timeout(server->http, &limit);
    if (server->profile || server->subscribers.count)
        limit =
            MIN(limit,
                server->stale_ns > now_ns ? (server->stale_ns - now_ns) / MILLISECOND_NS + 1 : 0);
    return (int)MIN(limit, INT32_MAX);
}

static void say_farewell(struct server *server)
{
    uint64_t deadline_ns = clock_now_ns() + FAREWELL_MS * MILLISECOND_NS;

    server->stale_ns = 0;
    server->is_stopping = true;
    subscribers_update(server, true);
    for (MHD_run(server->http); server->subscribers.count && clock_now_ns() < deadline_ns;
         MHD_run(server->http))
        clock_sleep_ns(MILLISECOND_NS);
}

static unsigned count_connections(struct server *server)
{
    return MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
}

/* At its limit the library stops listening, until a run that starts with room for one more. */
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

    while (!sources[0].revents) {
        poll(sources, ARRAY_LENGTH(sources), wait_ms(server));
        if (clock_now_ns() >= server->stale_ns && server->subscribers.count)
            subscribers_update(server, false);
        else if (clock_now_ns() >= server->stale_ns)
            drop_profile(server);
        run_connections(server);
    }
    say_farewell(server);
    return NULL;
}

static void destroy(struct server *server)
{
    if (server->http) {
        MHD_quiesce_daemon(server->http);
        MHD_stop_daemon(server->http);
    }
    drop_profile(server);
    vector_free(&server->subscribers);
    cleanup_descriptor(&server->stopper);
    free(server);
}

struct server *server_start(const struct server_options *options, struct error *error)
{
    struct server *server = memory_zeroed(1, sizeof(*server));

    server->options = *options;
    server->options.text.is_live = true;
    server->stopper = eventfd(0, EFD_CLOEXEC);
    server->http = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, answer, server,
        MHD_OPTION_LISTEN_SOCKET, options->socket, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (server->http && server->stopper >= 0 &&
        pthread_create(&server->thread, NULL, serve, server) == 0)
        return server;
    error_set(error, "cannot start the server; check the limits in `ulimit -a`");
    destroy(server);
    return NULL;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    eventfd_write(server->stopper, 1);
    pthread_join(server->thread, NULL);
    destroy(server);
}
