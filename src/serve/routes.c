#include "serve/routes.h"

#include "base/budget.h"
#include "serve/response.h"

static const char lack_of_memory[] =
    "memtrace is too near its memory limit to answer; close some streams, or raise --max-memory.\n";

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

    response_add_headers(response, "text/plain; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    return send_once(connection, status, response);
}

/*
 * The comparison takes the same time wherever the two differ, so its timing gives nothing away. In
 * a query, a + arrives as a space.
 */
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

static enum MHD_Result send_page(const struct routes *routes, struct MHD_Connection *connection,
                                 size_t page)
{
    struct MHD_Response *response = pages_response(routes->pages, page);

    return response ? MHD_queue_response(connection, MHD_HTTP_OK, response)
                    : refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, lack_of_memory);
}

static enum MHD_Result subscribe(const struct routes *routes, struct MHD_Connection *connection,
                                 bool is_page)
{
    struct subscribers *subscribers = routes->subscribers;

    if (!budget_has_room_for_view())
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, lack_of_memory);
    if (subscribers_are_full(subscribers))
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "Too many streams are open; try again later.\n");
    return send_once(
        connection, MHD_HTTP_OK,
        subscribers_add(subscribers, connection, is_page ? NULL : pages_profile(routes->pages)));
}

enum MHD_Result routes_answer(const struct routes *routes, struct MHD_Connection *connection,
                              const char *method, const char *path)
{
    size_t page;

    if (!is_allowed(routes->token, connection))
        return refuse(connection, MHD_HTTP_UNAUTHORIZED,
                      "This needs memtrace's token: add ?token=TOKEN, or the header Authorization: "
                      "Bearer TOKEN.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                      "memtrace only answers GET and HEAD.\n");
    if (routes->is_halted)
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The run has ended.\n");
    if (pages_find(path, &page))
        return send_page(routes, connection, page);
    if (strcmp(path, "/events") == 0 || strcmp(path, "/page-end") == 0)
        return subscribe(routes, connection, strcmp(path, "/page-end") == 0);
    return refuse(connection, MHD_HTTP_NOT_FOUND,
                  "memtrace serves /, /dump, /metrics, /debug/pprof/heap and /events.\n");
}
