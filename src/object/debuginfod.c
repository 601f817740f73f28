#include "object/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

/* The library is loaded on demand: it brings curl and a TLS stack, which most runs never need. */
struct debuginfod {
    void *(*begin)(void);
    int (*find)(void *handle, const unsigned char *build_id, int length, char **path);
    void (*end)(void *handle);
    void *handle;
    int failure;
};

struct debuginfod *debuginfod_create(struct error *error)
{
    const char *servers = getenv("DEBUGINFOD_URLS");

    if (!servers || !*servers) {
        error_set(error, "--debuginfod has no server to ask; set DEBUGINFOD_URLS, after `sudo` if "
                         "you use that");
        return NULL;
    }

    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    struct debuginfod client = {0};
    if (library) {
        client.begin = dlsym(library, "debuginfod_begin");
        client.find = dlsym(library, "debuginfod_find_debuginfo");
        client.end = dlsym(library, "debuginfod_end");
    }
    if (client.begin && client.find && client.end)
        client.handle = client.begin();
    if (!client.handle) {
        error_set(error,
                  "--debuginfod cannot load libdebuginfod.so.1 (%s); install libdebuginfod1, or "
                  "fetch the names on another machine with `memtrace report DUMP --debuginfod`",
                  dlerror() ?: "it does not start");
        return NULL;
    }
    return memory_copy(&client, sizeof(client));
}

void debuginfod_destroy(struct debuginfod *client)
{
    if (client)
        client->end(client->handle);
    free(client);
}

int debuginfod_fetch(struct debuginfod *client, const char *build_id)
{
    /* A length of 0 says that the id is in hex. */
    int descriptor = client->find(client->handle, (const unsigned char *)build_id, 0, NULL);

    if (descriptor < 0 && descriptor != -ENOENT)
        client->failure = -descriptor;
    return descriptor < 0 ? -1 : descriptor;
}

int debuginfod_take_failure(struct debuginfod *client)
{
    int failure = client->failure;

    client->failure = 0;
    return failure;
}
