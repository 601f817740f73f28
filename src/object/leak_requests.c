#include "object/leak_requests.h"

#include "arch/client_requests.h"
#include "base/text.h"
#include "wire/annotation.h"

#define SUPPRESSIONS_FUNCTION "__lsan_default_suppressions"

enum {
    MAX_SEARCHED_REQUESTS = 1 << 16
};

static const char *const leak_request_names[REQUEST_COUNT] = {"__lsan_ignore_object",
                                                              "__lsan_disable", "__lsan_enable"};

void leak_requests_want(struct definitions *definitions)
{
    definitions_want(definitions, NULL, SUPPRESSIONS_FUNCTION);
    for (size_t i = 0; i < REQUEST_COUNT; i++)
        definitions_want(definitions, NULL, leak_request_names[i]);
}

/* REQUEST_COUNT for any other. */
static enum leak_request request_named(const char *name)
{
    enum leak_request request = 0;

    while (request < REQUEST_COUNT && strcmp(name, leak_request_names[request]) != 0)
        request++;
    return request;
}

struct imports {
    bool has_requests;
    bool has_others;
    bool loads_libraries;
};

static void note_import(void *context, const char *name,
                        const GElf_Sym *symbol __attribute__((unused)))
{
    struct imports *imports = context;

    if (text_starts_with(name, "__lsan_") && request_named(name) < REQUEST_COUNT)
        imports->has_requests = true;
    else if (name[0] == '_')
        imports->has_others |= text_starts_with(name, "__lsan_") ||
                               text_starts_with(name, "__asan_") ||
                               text_starts_with(name, "__sanitizer_");
    else
        imports->loads_libraries |= strcmp(name, "dlopen") == 0 || strcmp(name, "dlmopen") == 0;
}

static void note_slot(void *context, uint64_t slot, const char *name, enum slot_use use)
{
    struct leak_requests *requests = context;

    if (request_named(name) < REQUEST_COUNT)
        vector_push(&requests->slots, (struct request_slot){slot, request_named(name), use});
}

/* The system's files are long to search, and their pools are not the user's to check. */
static span_list find_client_requests(const struct object *object)
{
    static const uint32_t wanted[] = {CLIENT_MALLOCLIKE_BLOCK, CLIENT_FREELIKE_BLOCK,
                                      CLIENT_CREATE_MEMPOOL,   CLIENT_DESTROY_MEMPOOL,
                                      CLIENT_MEMPOOL_ALLOC,    CLIENT_MEMPOOL_FREE,
                                      CLIENT_MEMPOOL_TRIM,     CLIENT_MOVE_MEMPOOL,
                                      CLIENT_MEMPOOL_CHANGE,   CLIENT_RESIZEINPLACE_BLOCK};
    struct client_requests found = {0};

    if (!path_is_of_system(object->path) || text_starts_with(object->path, "/usr/local/lib/"))
        found =
            client_requests_find(object_code(object), elf_file_section_extent(object->elf, ".text"),
                                 MAX_SEARCHED_REQUESTS, wanted, ARRAY_LENGTH(wanted));
    if (!found.has_wanted)
        vector_free(&found.places);
    return found.places;
}

void leak_requests_read(struct leak_requests *requests, const struct object *object,
                        const struct definitions *definitions)
{
    struct span function = definitions_find(definitions, NULL, SUPPRESSIONS_FUNCTION);
    struct imports imports = {0};

    elf_file_visit_imports(object->elf, note_import, &imports);
    if (imports.has_requests)
        elf_file_visit_slots(object->elf, note_slot, requests);
    requests->imports_others = imports.has_others;
    requests->loads_libraries = imports.loads_libraries;
    for (size_t i = 0; i < REQUEST_COUNT; i++)
        requests->has_own_stand_in |=
            definitions_find(definitions, NULL, leak_request_names[i]).start != 0;
    requests->has_suppressions = function.start != 0;
    if (function.start)
        requests->suppressions = data_references_find_result(object_code(object), function);
    requests->client_requests = find_client_requests(object);
}

void leak_requests_free(struct leak_requests *requests)
{
    vector_free(&requests->slots);
    vector_free(&requests->client_requests);
}
