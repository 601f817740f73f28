#include "base/text.h"
#include "object/probe_plan.h"
#include "resident/resident.h"
#include "stack/runtimes.h"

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
    struct look_hints hints = {.runtime = runtime_of_process(code)};

    VECTOR_FOR_EACH(module, &code->modules) {
        struct object *object = module->object;

        if (!object)
            continue;

        struct span extent = {module->bias + object->extent.start,
                              module->bias + object->extent.end};

        vector_push(&hints.modules, extent);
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
