#include "names/later_names.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "names/restacking.h"
#include "object/debug_file.h"
#include "object/elf_file.h"
#include "object/symbolizer.h"

/* The frames of one build, whatever its paths. */
struct module {
    struct module_naming naming;
    VECTOR(struct call_site) calls;
    bool has_line;
    bool has_nameless_frame;
};

struct work {
    struct profile *profile;
    const struct debug_sources *sources;
    const struct file_view *own_files;
    struct interner keys;
    VECTOR(struct module) modules; /* one for each key */
    struct restacking restacking;
    word_set refused; /* the base names, interned, of the modules that a note calls incomplete */
};

static struct module *module_for(struct work *work, const struct profile_frame *frame)
{
    const char *key[] = {frame->build_id, frame->build_id ? NULL : frame->module};
    uint32_t index = interner_add(&work->keys, key, sizeof(key));

    if (index == work->modules.count)
        vector_push(&work->modules, (struct module){.naming = {.module = frame->module,
                                                               .build_id = frame->build_id}});
    return &work->modules.items[index];
}

/* How much a call site's frames tell. New ones replace old ones only if they tell more. */
static size_t score(const char *function, uint32_t line)
{
    return (function != NULL) + (line != 0);
}

static void gather_modules(struct work *work)
{
    call_sites calls = restacking_list_calls(work->profile);

    VECTOR_FOR_EACH(call, &calls) {
        const struct profile_frame *outer = &work->profile->frames.items[call_site_outer(call)];

        if (!outer->module || outer->kind != FRAME_NATIVE)
            continue;

        struct module *module = module_for(work, outer);
        vector_push(&module->calls, *call);
        module->naming.bare += !outer->function;
        for (size_t i = 0; i < call->count; i++) {
            module->has_line |= work->profile->frames.items[call->frames[i]].line != 0;
            module->has_nameless_frame |= !work->profile->frames.items[call->frames[i]].function;
        }
    }
    vector_free(&calls);
}

/* The module's base name if the note is a symbolizer's refusal, interned, and else NULL. */
static const char *refused_name(struct profile *profile, const char *note)
{
    const char *end = strstr(note, NAME_REFUSAL_MIDDLE);

    if (!end || !text_starts_with(note, NAME_REFUSAL_START))
        return NULL;

    AUTO_FREE char *start = string_format("%.*s", (int)(end - note), note);
    return strlen(start) < strlen(NAME_REFUSAL_START)
               ? NULL
               : interner_string(&profile->strings, start + strlen(NAME_REFUSAL_START));
}

static uint64_t name_key(struct work *work, const struct module *module)
{
    return (uintptr_t)interner_string(&work->profile->strings,
                                      path_basename(module->naming.module));
}

static void gather_refused(struct work *work)
{
    VECTOR_FOR_EACH(process, &work->profile->processes) {
        VECTOR_FOR_EACH(note, &process->facts.notes) {
            const char *name = refused_name(work->profile, *note);

            if (name)
                word_map_obtain(&work->refused, (uintptr_t)name);
        }
    }
}

/* Start-up code has no line even in a program with DWARF, so one such frame is no lack. */
static bool lacks_names(struct work *work, const struct module *module)
{
    return module->has_nameless_frame || !module->has_line ||
           word_map_find(&work->refused, name_key(work, module));
}

static void name_call(struct work *work, struct module *module, const struct call_site *call,
                      const source_frames *found)
{
    struct interner *strings = &work->profile->strings;
    const struct profile_frame *old = work->profile->frames.items;
    const struct profile_frame *outer = &old[call_site_outer(call)];
    size_t old_score = 0;
    size_t new_score = !vector_last(found)->function && outer->function;

    for (size_t i = 0; i < call->count; i++)
        old_score += score(old[call->frames[i]].function, old[call->frames[i]].line);
    VECTOR_FOR_EACH(source, found) {
        new_score += score(source->function, source->line);
        module->naming.has_lines |= source->line != 0;
    }
    if (new_score <= old_score)
        return;
    VECTOR_FOR_EACH(source, found) {
        struct profile_frame frame = *outer;

        frame.function = interner_string(strings, source->function);
        frame.symbol = interner_string(strings, source->symbol);
        if (source == vector_last(found) && !frame.function) {
            frame.function = outer->function;
            frame.symbol = outer->symbol;
        }
        frame.file = interner_string(strings, source->file);
        frame.line = source->line;
        frame.inlined = source->inlined;
        restacking_add_frame(&work->restacking, call, &frame);
    }
    module->naming.gained++;
    module->naming.bare -= !outer->function && vector_last(found)->function;
}

static bool is_only_build_of_its_name(struct work *work, const struct module *module)
{
    const char *name = path_basename(module->naming.module);

    VECTOR_FOR_EACH(other, &work->modules) {
        if (other != module && strcmp(path_basename(other->naming.module), name) == 0)
            return false;
    }
    return true;
}

/* A variable without a symbol is known as NAME+0xADDRESS, with no build id. */
static void name_holder(struct work *work, const char *prefix, struct symbolizer *symbolizer,
                        const struct object *object, const struct profile_holder **place)
{
    const struct profile_holder *old = *place;
    char *end;

    if (!old || old->root != ROOT_GLOBAL || !old->name || !text_starts_with(old->name, prefix))
        return;

    uint64_t address = strtoull(old->name + strlen(prefix), &end, 16);
    const char *symbol = *end ? NULL : symbolizer_symbol(symbolizer, object, address);
    if (!symbol)
        return;

    struct profile_holder *holder = arena_copy(&work->profile->arena, old, sizeof(*old));
    holder->name = interner_string(&work->profile->strings, symbol);
    *place = holder;
}

static void name_holders(struct work *work, const struct module *module,
                         struct symbolizer *symbolizer, const struct object *object)
{
    AUTO_FREE char *prefix = string_format("%s+0x", path_basename(module->naming.module));

    if (!is_only_build_of_its_name(work, module))
        return;
    VECTOR_FOR_EACH(process, &work->profile->processes) {
        VECTOR_FOR_EACH(site, &process->sites)
            name_holder(work, prefix, symbolizer, object, &site->holder);
        VECTOR_FOR_EACH(class, &process->older.classes)
            name_holder(work, prefix, symbolizer, object, &class->holder);
    }
}

/* The debug file stands in for the module, under its name, so that NAME.dwp is found beside it. */
static void read_names(struct work *work, struct module *module, int descriptor)
{
    struct module_naming *naming = &module->naming;
    AUTO_FREE char *file = file_view_path_of(NULL, descriptor) ?: string_copy("/");
    AUTO_FREE char *path = string_format("%.*s%s", (int)(path_basename(file) - file), file,
                                         path_basename(naming->module));
    struct object *object = object_create(descriptor, path, work->own_files);
    struct symbolizer *symbolizer = symbolizer_create(work->sources);
    source_frames found = {0};

    VECTOR_FOR_EACH(call, &module->calls) {
        symbolizer_resolve(symbolizer, object,
                           work->profile->frames.items[call_site_outer(call)].offset, &found);
        name_call(work, module, call, &found);
    }
    name_holders(work, module, symbolizer, object);

    name_refusals refusals = symbolizer_refusals(symbolizer);
    naming->file = interner_string(&work->profile->strings, file);
    if (refusals.count)
        naming->refusal = interner_string(&work->profile->strings, refusals.items[0].note);
    vector_free(&refusals);
    vector_free(&found);
    symbolizer_destroy(symbolizer);
    object_destroy(object);
}

static enum naming_result name_module(struct work *work, struct module *module)
{
    const char *build_id = module->naming.build_id;

    if (!build_id_is_valid(build_id))
        return NAMING_NO_BUILD_ID;

    int descriptor = debug_file_open_by_id(work->sources, build_id);
    if (descriptor >= 0) {
        read_names(work, module, descriptor);
        return NAMING_READ;
    }

    AUTO_CLOSE int stripped =
        debug_folders_open(work->sources->folders, build_id, DEBUG_CONTENT_NONE);
    return stripped < 0 ? NAMING_NO_FILE : NAMING_STRIPPED_FILE;
}

static bool is_outdated(const char *note, const void *context)
{
    const struct work *work = context;
    const char *name = refused_name(work->profile, note);

    return name && !word_map_find(&work->refused, (uintptr_t)name);
}

/* What the trace has said about a module's debug files gives way to what has been found now. */
static void renew_notes(struct work *work)
{
    struct profile *profile = work->profile;

    VECTOR_FOR_EACH(module, &work->modules) {
        uint64_t *refused = word_map_find(&work->refused, name_key(work, module));

        if (refused && module->naming.gained)
            word_map_remove(&work->refused, refused);
    }
    VECTOR_FOR_EACH(process, &profile->processes)
        string_list_remove_if(&process->facts.notes, is_outdated, work);
    VECTOR_FOR_EACH(module, &work->modules) {
        if (module->naming.refusal && module->naming.gained)
            profile_note_module(profile, module->naming.module, module->naming.refusal);
    }
}

static void work_free(struct work *work)
{
    VECTOR_FOR_EACH(module, &work->modules)
        vector_free(&module->calls);
    vector_free(&work->modules);
    interner_free(&work->keys);
    word_map_free(&work->refused);
    restacking_free(&work->restacking);
    file_view_drop(work->own_files);
}

module_namings later_names_add(struct profile *profile, const struct name_sources *sources,
                               struct progress *progress)
{
    struct file_view own = {
        .root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC), .uid = geteuid(), .gid = getegid()};
    struct work work = {.profile = profile,
                        .sources = &sources->opened,
                        .own_files = memory_copy(&own, sizeof(own))};
    module_namings namings = {0};

    gather_modules(&work);
    gather_refused(&work);
    progress_begin(progress, "naming frames", work.modules.count);
    VECTOR_FOR_EACH(module, &work.modules) {
        progress_reach(progress, (uint64_t)(module - work.modules.items));
        if (!lacks_names(&work, module))
            continue;
        module->naming.result =
            namings.count < LATER_NAMES_MAX_MODULES ? name_module(&work, module) : NAMING_NOT_TRIED;
        vector_push(&namings, module->naming);
    }
    restacking_apply(&work.restacking, profile);
    renew_notes(&work);
    progress_end(progress);
    work_free(&work);
    return namings;
}
