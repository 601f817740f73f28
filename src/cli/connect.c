#include "cli/connect.h"

#include "analysis/programs.h"
#include "base/clock.h"
#include "cli/cli.h"
#include "run/signals.h"
#include "serve/client.h"

struct connection {
    const struct run_options *options;
    char *place;
    struct client client;
    struct live_view view;
    struct signals signals;
    const char *said_absence;
    uint64_t live_since_ns;
    bool was_live;
};

static void say_state(struct connection *connection, bool again)
{
    const struct client *client = &connection->client;
    const char *absence = client->is_live ? NULL : client->absence;

    bool is_news = absence != connection->said_absence || client->is_live != connection->was_live;

    if (!is_news && !(absence && again))
        return;

    AUTO_FREE char *message = absence
                                  ? string_format("waiting for %s: %s", connection->place, absence)
                                  : string_format("connected to %s", connection->place);

    live_view_say(&connection->view, message);
    connection->said_absence = absence;
}

/* The screen keeps the last figures while it waits, and says so. Plain summaries pause. */
static void refresh(struct connection *connection)
{
    struct live_view *view = &connection->view;
    bool is_live = connection->client.is_live;
    bool is_first = view->screen && !view->shown_ns;
    bool is_last = !is_live && connection->was_live;

    if (is_first || is_last || (is_live && live_view_is_due(view, connection->live_since_ns))) {
        struct profile *profile = stream_reader_profile(connection->client.reader);

        programs_apply(connection->options->programs, profile);
        suppressions_apply(connection->options->suppressions, profile);
        live_view_show(view, profile, false, clock_now_ns());
    }
    say_state(connection, view->screen != NULL);
    connection->was_live = is_live;
}

static bool watch(struct connection *connection, struct error *error)
{
    uint64_t duration_ns = connection->options->duration_ns;
    uint64_t start_ns = clock_now_ns();
    bool unused;

    while (!duration_ns || clock_now_ns() - start_ns < duration_ns) {
        if (!client_step(&connection->client, error))
            return error_prefix(error, "cannot watch %s: ", connection->place);
        if (connection->client.is_live && !connection->live_since_ns)
            connection->live_since_ns = clock_now_ns();
        refresh(connection);

        int signal = signals_wait(&connection->signals, connection->client.socket, false, &unused);
        struct screen_wishes wishes = live_view_wishes(&connection->view);

        if (wishes.quit || (signal && signal != SIGUSR1))
            return true;
        if (wishes.scan || wishes.dump)
            live_view_say(&connection->view,
                          wishes.scan ? "a connection only reads, so it cannot scan"
                                      : "the stream is not a whole dump; fetch /dump for one");
    }
    return connection->live_since_ns ||
           error_set(error, "cannot watch %s: %s; check its --listen", connection->place,
                     connection->client.absence ?: "it does not answer");
}

bool connect_and_watch(const struct run_options *options, const struct address *address,
                       struct error *error)
{
    struct connection connection = {options, address_describe(address), client_create(address),
                                    .signals.descriptor = -1};
    struct inheritance inheritance;
    struct live_view_options view_options = run_options_for_view(options);
    bool watched =
        live_view_open(&connection.view, &view_options, NULL, cli_say, error) &&
        signals_open(&connection.signals, NULL, connection.view.screen, &inheritance, error) &&
        watch(&connection, error);

    live_view_close(&connection.view);
    signals_close(&connection.signals);
    client_free(&connection.client);
    free(connection.place);
    return watched;
}
