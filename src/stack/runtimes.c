#include "stack/runtimes.h"

#include "base/text.h"

enum runtime runtime_of_object(const struct object *object)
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

enum runtime runtime_of_process(const struct code_map *code)
{
    VECTOR_FOR_EACH(module, &code->modules) {
        enum runtime runtime = module->object ? runtime_of_object(module->object) : RUNTIME_NONE;

        if (runtime)
            return runtime;
    }
    return RUNTIME_NONE;
}
