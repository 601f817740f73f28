#include "object/leak_requests.h"

#include "arch/client_requests.h"
#include "base/text.h"
#include "object/elf_file.h"

#define SUPPRESSIONS_FUNCTION "__lsan_default_suppressions"

/* Of valgrind's client requests. */
enum {
    CODE_OF_MALLOCLIKE_BLOCK = 0x1301,
    CODE_OF_MEMPOOL_ALLOC = 0x1305,
};

const char *const leak_request_names[REQUEST_COUNT] = {"__lsan_ignore_object", "__lsan_disable",
                                                       "__lsan_enable"};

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
};

static void note_import(void *context, const char *name,
                        const GElf_Sym *symbol __attribute__((unused)))
{
    struct imports *imports = context;

    if (text_starts_with(name, "__lsan_"))
        *(request_named(name) < REQUEST_COUNT ? &imports->has_requests : &imports->has_others) = true;
}

static void note_slot(void *context, uint64_t slot, const char *name)
{
    struct leak_requests *requests = context;

    if (request_named(name) < REQUEST_COUNT)
        vector_push(&requests->slots, (struct request_slot){slot, request_named(name)});
}

/* The system's libraries make their requests only under valgrind, and are long to search. */
static bool announces_to_valgrind(const struct object *object)
{
    static const uint32_t codes[] = {CODE_OF_MALLOCLIKE_BLOCK, CODE_OF_MEMPOOL_ALLOC};

    return !path_is_of_system(object->path) &&
           client_requests_exist(object_code(object), codes, ARRAY_LENGTH(codes));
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
    for (size_t i = 0; i < REQUEST_COUNT; i++)
        requests->has_own_stand_in |= definitions_find(definitions, NULL, leak_request_names[i]).start != 0;
    requests->has_suppressions = function.start != 0;
    if (function.start)
        requests->suppressions = data_references_find_result(object_code(object), function);
    requests->announces_to_valgrind = announces_to_valgrind(object);
}

void leak_requests_free(struct leak_requests *requests)
{
    vector_free(&requests->slots);
}
