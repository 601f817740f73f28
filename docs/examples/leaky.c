/* A small server loop with one leak: a request that fails is never freed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct request {
    int id;
    char body[2000];
};

static struct request *read_request(int id)
{
    struct request *request = malloc(sizeof(*request)); /* leaks when the request is refused */

    if (request) {
        request->id = id;
        snprintf(request->body, sizeof(request->body), "GET /item/%d", id);
    }
    return request;
}

static size_t handle_request(int id)
{
    struct request *request = read_request(id);

    if (!request || request->id % 10 == 0)
        return 0;

    char *reply = strdup(request->body);
    size_t length = reply ? strlen(reply) : 0;
    free(reply);
    free(request);
    return length;
}

int main(void)
{
    size_t sent = 0;

    for (int id = 0; id < 10000; id++)
        sent += handle_request(id);
    printf("sent %zu bytes\n", sent);
    return 0;
}
