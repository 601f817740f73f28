#include "object/python_build.h"

#include <stdio.h>

#include "arch/data_references.h"
#include "arch/instruction_flow.h"
#include "object/definitions.h"
#include "object/elf_file.h"

enum python_symbol {
    RUNTIME,
    CODE_TYPE,
    EVALUATE_CODE,
    EVALUATOR,
    THREAD_STATE,
    VERSION,
    NEW_IN_3_9,
    NEW_IN_3_10,
    FIRST_ALLOCATOR, /* the malloc and the free of each domain */
};

static const char *const symbols[] = {
    "_PyRuntime",
    "PyCode_Type",
    "PyEval_EvalCode",
    "_PyEval_EvalFrameDefault",
    "PyGILState_GetThisThreadState",
    "Py_Version",
    "PyCMethod_New",
    "Py_NewRef",
    "PyMem_RawMalloc",
    "PyMem_RawFree",
    "PyMem_Malloc",
    "PyMem_Free",
    "PyObject_Malloc",
    "PyObject_Free",
};

enum {
    TABLE_MALLOC = 8,
    TABLE_FREE = 32,
    LAST_WITH_KEY_AFTER_INTERPRETER = 11,
    MAX_EVALUATOR_BYTES = 1 << 20,
};

void python_build_want(struct definitions *definitions)
{
    for (size_t i = 0; i < ARRAY_LENGTH(symbols); i++)
        definitions_want(definitions, NULL, symbols[i]);
}

static struct span symbol(const struct definitions *definitions, size_t which)
{
    return definitions_find(definitions, NULL, symbols[which]);
}

/* 0 for one that is older than any that memtrace knows. */
static unsigned read_minor(const struct object *object, const struct definitions *definitions)
{
    uint64_t version = 0;

    if (symbol(definitions, VERSION).start &&
        object_read(object, symbol(definitions, VERSION).start, &version, sizeof(version)))
        return version >> 24 == 3 ? version >> 16 & 0xff : 0;
    return symbol(definitions, NEW_IN_3_10).start  ? 10
           : symbol(definitions, NEW_IN_3_9).start ? 9
                                                   : 0;
}

/* The addresses that a function uses. Of those behind a slot, only _PyRuntime's members count. */
static address_list list_variables(const struct python_build *build, const struct object *object,
                                   struct span function)
{
    data_references references = data_references_find(object_code(object), function);
    address_list addresses = {0};

    VECTOR_FOR_EACH(each, &references) {
        const char *name = each->slot ? elf_file_slot_function(object->elf, each->slot).name : NULL;

        if (!each->slot || (name && strcmp(name, symbols[RUNTIME]) == 0))
            vector_push(&addresses, (each->slot ? build->runtime : 0) + each->offset);
    }
    vector_free(&references);
    return addresses;
}

static bool has_address(const address_list *addresses, uint64_t wanted)
{
    VECTOR_FOR_EACH(address, addresses) {
        if (*address == wanted)
            return true;
    }
    return false;
}

/* Each function begins by reading its pointer from the table. No hook goes in without a check. */
static uint64_t find_table(const struct python_build *build, const struct object *object,
                           struct span allocates, struct span frees)
{
    address_list of_malloc = list_variables(build, object, allocates);
    address_list of_free = list_variables(build, object, frees);
    uint64_t table = 0;

    VECTOR_FOR_EACH(address, &of_malloc) {
        if (!table && *address != build->runtime &&
            has_address(&of_free, *address - TABLE_MALLOC + TABLE_FREE))
            table = *address - TABLE_MALLOC;
    }
    vector_free(&of_malloc);
    vector_free(&of_free);
    return table;
}

/* The function first tests the key itself, or in older versions the pointer before it. */
static uint64_t find_key(const struct python_build *build, const struct object *object,
                         struct span function)
{
    address_list addresses = list_variables(build, object, function);
    uint64_t key = 0;

    VECTOR_FOR_EACH(address, &addresses) {
        if (!key && *address != build->runtime && span_holds(build->runtime_extent, *address))
            key = *address + (build->minor <= LAST_WITH_KEY_AFTER_INTERPRETER ? 8 : 0);
    }
    vector_free(&addresses);
    return key % 8 ? 0 : key;
}

/* The function around an address, by the sorted table of starts that unwinders search. */
static struct span function_around(const struct object *object, uint64_t address)
{
    struct start {
        int32_t distance;
        int32_t description;
    };
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    const size_t header_bytes = 12;
    Elf_Scn *section = elf_file_section(object->elf, ".eh_frame_hdr");
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Shdr header;

    if (!data || !data->d_buf || data->d_size < header_bytes || !gelf_getshdr(section, &header) ||
        memcmp(data->d_buf, usual_encodings, sizeof(usual_encodings)) != 0)
        return (struct span){0};

    struct {
        const struct start *items;
        size_t count;
    } starts = {(const void *)((const char *)data->d_buf + header_bytes),
                (data->d_size - header_bytes) / sizeof(struct start)};
    const struct start *start =
        vector_floor(&starts, distance, (int64_t)(address - header.sh_addr));
    return start && start + 1 < starts.items + starts.count
               ? (struct span){header.sh_addr + start[0].distance,
                               header.sh_addr + start[1].distance}
               : (struct span){0};
}

/* A jump to the start of a function is a call. One into its middle shows a part that was moved. */
static void find_moved_parts(struct python_build *build, const struct object *object)
{
    const struct span whole = build->evaluator[0];
    struct code_reader reader = {.code = object_code(object)};
    struct instruction_flow flow = {.next = whole.start};
    size_t count = 1;

    while (count < PYTHON_EVALUATOR_PARTS && flow.next < whole.end &&
           flow.next - whole.start < MAX_EVALUATOR_BYTES &&
           instruction_flow_read(&reader, flow.next, &flow)) {
        if ((flow.kind != FLOW_JUMP && flow.kind != FLOW_BRANCH) || !flow.target ||
            python_build_role(build, flow.target) == PYTHON_IN_EVALUATOR)
            continue;

        struct span part = function_around(object, flow.target);
        if (part.start && part.start != flow.target)
            build->evaluator[count++] = part;
    }
}

/* Returns an adjective for a build that memtrace does not understand, and else NULL. */
static const char *read_internals(struct python_build *build, const struct object *object,
                                  const struct definitions *definitions)
{
    const char *way = python_version_read(&build->version, build->minor, object, build->runtime,
                                          build->code_type);

    if (way)
        return way;
    build->key = find_key(build, object, symbol(definitions, THREAD_STATE));
    build->evaluator[0] = symbol(definitions, EVALUATOR);
    if (!build->key || !build->evaluator[0].start)
        return "modified";
    find_moved_parts(build, object);
    for (size_t i = 0; i < PYTHON_DOMAINS; i++)
        build->tables[i] = find_table(build, object, symbol(definitions, FIRST_ALLOCATOR + 2 * i),
                                      symbol(definitions, FIRST_ALLOCATOR + 2 * i + 1));
    return NULL;
}

void python_build_read(struct python_build *build, const struct object *object,
                       const struct definitions *definitions)
{
    build->runtime_extent = symbol(definitions, RUNTIME);
    build->runtime = build->runtime_extent.start;
    build->code_type = symbol(definitions, CODE_TYPE).start;
    build->is_interpreter = build->code_type && symbol(definitions, EVALUATE_CODE).start;
    if (!build->is_interpreter)
        return;
    build->minor = read_minor(object, definitions);

    const char *way = NULL;
    if (build->minor < PYTHON_OLDEST)
        snprintf(build->obstacle, sizeof(build->obstacle), "a Python before 3.%d", PYTHON_OLDEST);
    else if (build->minor > PYTHON_NEWEST)
        snprintf(build->obstacle, sizeof(build->obstacle), "Python 3.%u", build->minor);
    else if ((way = read_internals(build, object, definitions)))
        snprintf(build->obstacle, sizeof(build->obstacle), "a %s Python 3.%u", way, build->minor);
}

enum python_role python_build_role(const struct python_build *build, uint64_t address)
{
    if (!build->is_interpreter)
        return PYTHON_ELSEWHERE;
    for (size_t i = 0; i < PYTHON_EVALUATOR_PARTS; i++) {
        if (span_holds(build->evaluator[i], address))
            return PYTHON_IN_EVALUATOR;
    }
    return PYTHON_IN_INTERPRETER;
}
