#include "stack/python_runtime.h"

#include "object/probe_plan.h"
#include "stack/thread_layout.h"

struct finding {
    const struct module *interpreter;
    const struct python_build *build;
    /* Where the program has copies of these two, or else 0 */
    uint64_t runtime;
    uint64_t code_type;
};

static void look_at(struct finding *found, const struct module *module)
{
    const struct python_build *build = &probe_plan_for(module->object)->python;

    if (build->is_interpreter && !found->interpreter) {
        found->interpreter = module;
        found->build = build;
    } else if (!build->is_interpreter && module->object->has_interpreter) {
        found->runtime = build->runtime ? module->bias + build->runtime : found->runtime;
        found->code_type = build->code_type ? module->bias + build->code_type : found->code_type;
    }
}

static uint64_t place_of(const struct finding *found, uint64_t address)
{
    return found->runtime && span_holds(found->build->runtime_extent, address)
               ? found->runtime + (address - found->build->runtime)
               : found->interpreter->bias + address;
}

struct python_runtime python_runtime_find(const struct code_map *code)
{
    struct finding found = {0};

    VECTOR_FOR_EACH(module, &code->modules) {
        if (module->object)
            look_at(&found, module);
    }

    const struct python_build *build = found.build;
    if (!build || *build->obstacle)
        return (struct python_runtime){.obstacle = build ? build->obstacle : NULL};

    struct python_runtime runtime = {NULL, build->minor, build->version.layout,
                                     .arena_bytes = build->version.arena_bytes};
    struct python_layout *layout = &runtime.layout;
    const struct thread_layout threads = thread_layout_find(code);
    const segment_list *segments = &found.interpreter->object->code;

    layout->code_type = found.code_type ?: place_of(&found, build->code_type);
    layout->key = place_of(&found, build->key);
    layout->finalizing += place_of(&found, build->runtime);
    layout->start = found.interpreter->bias + segments->items[0].address;
    layout->end =
        found.interpreter->bias + vector_last(segments)->address + vector_last(segments)->size;
    layout->libc_keys = (int16_t)threads.keys;
    layout->libc_record = (int16_t)threads.record;
    layout->has_flat_keys = threads.has_musl;
    if (build->tables[PYTHON_RAW] && build->tables[PYTHON_MEMORY] &&
        build->tables[PYTHON_OBJECTS]) {
        for (size_t i = 0; i < PYTHON_DOMAINS; i++)
            runtime.tables[i] = place_of(&found, build->tables[i]);
    }
    return runtime;
}
