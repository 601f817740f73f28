/* What each path answers. All of them only read. */
#include <time.h>
#include <zlib.h>

#include "base/budget.h"
#include "base/clock.h"
#include "dump/dump.h"
#include "report/formats.h"
#include "report/html.h"
#include "report/pprof.h"
#include "serve/state.h"

static const char lack_of_memory[] =
    "memtrace is too near its memory limit to answer; close some streams, or raise --max-memory.\n";

static void write_page(FILE *out, struct server *server)
{
    html_write(out, server->profile, &server->options.text);
}

static void write_page_data(FILE *out, struct server *server)
{
    html_write_data(out, server->profile, &server->options.text);
}

static void write_dump(FILE *out, struct server *server)
{
    dump_write(out, server->profile);
}

static void write_metrics(FILE *out, struct server *server)
{
    const struct server_source *source = &server->options.source;
    struct metric_table table = {0};

    metric_add_profile(&table, server->profile, &server->options.text.folding);
    if (source->add_metrics)
        source->add_metrics(source->context, &table);
    metric_write(out, &table);
}

/* A scraper takes this for the present, so processes that have ended are left out. */
static void write_pprof(FILE *out, struct server *server)
{
    enum {
        GZIP_WINDOW = 15 + 16,
        MEMORY_LEVEL = 8
    };
    struct profile running = *server->profile;
    struct text_buffer plain;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    running.processes = (__typeof__(running.processes)){0};
    VECTOR_FOR_EACH(process, &server->profile->processes) {
        if (process->facts.ending == ENDING_NONE)
            vector_push(&running.processes, *process);
    }
    pprof_write_at(text_buffer_open(&plain), &running, &server->options.text,
                   (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec);
    vector_free(&running.processes);

    AUTO_FREE char *bytes = text_buffer_close(&plain);
    unsigned char piece[1 << 14];
    z_stream zip = {.next_in = (void *)bytes, .avail_in = (uInt)plain.size};

    for (int status =
             deflateInit2(&zip, 1, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
         status == Z_OK;) {
        zip.next_out = piece;
        zip.avail_out = sizeof(piece);
        status = deflate(&zip, Z_FINISH);
        fwrite(piece, 1, sizeof(piece) - zip.avail_out, out);
    }
    deflateEnd(&zip);
}

static const struct {
    const char *path;
    const char *type;
    void (*write)(FILE *out, struct server *server);
} pages[PAGE_COUNT] = {
    {"/", "text/html; charset=utf-8", write_page},
    {"/page-data", "application/json", write_page_data},
    {"/dump", "application/json", write_dump},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics},
    {"/debug/pprof/heap", "application/octet-stream", write_pprof},
};

void routes_add_headers(struct MHD_Response *response, const char *type)
{
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
}

static enum MHD_Result send_once(struct MHD_Connection *connection, unsigned status,
                                 struct MHD_Response *response)
{
    enum MHD_Result result = MHD_queue_response(connection, status, response);

    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status,
                              const char *reason)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(reason), (void *)reason, MHD_RESPMEM_PERSISTENT);

    routes_add_headers(response, "text/plain; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    return send_once(connection, status, response);
}

/* It takes as long wherever they differ. In a query, a + arrives as a space. */
static bool is_token(const char *token, const char *given)
{
    unsigned differences = 0;

    if (!given || strlen(given) != strlen(token))
        return false;
    for (size_t i = 0; token[i]; i++)
        differences |= (unsigned char)(token[i] ^ (given[i] == ' ' ? '+' : given[i]));
    return !differences;
}

static bool is_allowed(const char *token, struct MHD_Connection *connection)
{
    static const char scheme[] = "Bearer ";
    const char *header =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);

    return !token ||
           (header && strncasecmp(header, scheme, strlen(scheme)) == 0 &&
            is_token(token, header + strlen(scheme))) ||
           is_token(token, MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token"));
}

static enum MHD_Result send_page(struct server *server, struct MHD_Connection *connection,
                                 size_t index)
{
    if (!server->pages[index] && !budget_has_room_for_view())
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, lack_of_memory);
    server_profile(server);
    if (!server->pages[index]) {
        struct text_buffer buffer;

        pages[index].write(text_buffer_open(&buffer), server);

        char *bytes = text_buffer_close(&buffer);

        server->pages[index] =
            MHD_create_response_from_buffer(buffer.size, bytes, MHD_RESPMEM_MUST_FREE);
        routes_add_headers(server->pages[index], pages[index].type);
    }
    return MHD_queue_response(connection, MHD_HTTP_OK, server->pages[index]);
}

enum MHD_Result routes_answer(struct server *server, struct MHD_Connection *connection,
                              const char *method, const char *path)
{
    if (!is_allowed(server->options.token, connection))
        return refuse(connection, MHD_HTTP_UNAUTHORIZED,
                      "This needs memtrace's token: add ?token=TOKEN, or the header Authorization: "
                      "Bearer TOKEN.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                      "memtrace only answers GET and HEAD.\n");
    for (size_t i = 0; i < PAGE_COUNT; i++) {
        if (strcmp(path, pages[i].path) == 0)
            return send_page(server, connection, i);
    }
    if (strcmp(path, "/events") != 0)
        return refuse(connection, MHD_HTTP_NOT_FOUND,
                      "memtrace serves /, /dump, /metrics, /debug/pprof/heap and /events.\n");
    if (!budget_has_room_for_view())
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, lack_of_memory);

    struct MHD_Response *stream = subscribers_add(server, connection);

    return stream ? send_once(connection, MHD_HTTP_OK, stream)
                  : refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "Too many streams are open; try again later.\n");
}
