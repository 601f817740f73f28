#include "base/text.h"
#include "object/probe_plan.h"
#include "resident/resident.h"

static enum runtime runtime_of(const struct object *object)
{
    static const struct {
        const char *prefix;
        enum runtime runtime;
    } names[] = {{"libjvm.so", RUNTIME_JAVA},
                 {"libnode.so", RUNTIME_NODE},
                 {"libcoreclr.so", RUNTIME_DOTNET},
                 {"libpython3", RUNTIME_PYTHON},
                 {"python3", RUNTIME_PYTHON}};
    const char *name = path_basename(object->path);

    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (text_starts_with(name, names[i].prefix))
            return names[i].runtime;
    }
    return object->kind == OBJECT_GO   ? RUNTIME_GO
           : strcmp(name, "node") == 0 ? RUNTIME_NODE
                                       : RUNTIME_NONE;
}

static void add_home(struct look_hints *hints, struct allocator_home home)
{
    VECTOR_FOR_EACH(known, &hints->homes) {
        if (known->extent.start == home.extent.start && strcmp(known->name, home.name) == 0)
            return;
    }
    vector_push(&hints->homes, home);
}

struct look_hints look_hints_gather(const struct code_map *code)
{
    struct look_hints hints = {0};

    VECTOR_FOR_EACH(module, &code->modules) {
        struct object *object = module->object;

        if (!object)
            continue;

        struct span extent = {module->bias + object->extent.start,
                              module->bias + object->extent.end};

        vector_push(&hints.modules, extent);
        hints.runtime = hints.runtime ?: runtime_of(object);
        VECTOR_FOR_EACH(name, &probe_plan_for(object)->allocators)
            add_home(&hints, (struct allocator_home){*name, extent});
        /* A static program may have been stripped, and glibc's arena needs no symbol. */
        if (object->kind == OBJECT_NATIVE && !object->has_interpreter && object->entry &&
            !path_is_library(object->path) && !probe_plan_for(object)->allocators.count &&
            object->path[0] == '/' && !probe_plan_for(object)->gate_state)
            add_home(&hints, (struct allocator_home){"glibc", extent});
    }
    span_list_merge(&hints.modules);
    return hints;
}

void look_hints_free(struct look_hints *hints)
{
    vector_free(&hints->homes);
    vector_free(&hints->modules);
}
