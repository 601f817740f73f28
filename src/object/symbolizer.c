#include "object/symbolizer.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/word_map.h"
#include "object/debug_file.h"
#include "object/demangle.h"
#include "object/dwarf_file.h"
#include "object/dwarf_index.h"
#include "object/elf_file.h"
#include "object/mini_debug.h"
#include "object/symbol_table.h"

enum {
    MAX_REFUSALS = 16,
    MAX_SYMBOL_BYTES = 1024,
};

struct object_names {
    struct debug_search search;
    bool has_told_refusal;
    Elf *elf;
    int debug_descriptor;
    Elf *debug_elf;
    Elf *mini_elf;
    Dwarf *dwarf;
    int shared_descriptor;
    Elf *shared_elf;
    Dwarf *shared_dwarf;
    struct split_units split;
    struct symbol_table symbols;
    struct dwarf_index *index;
};

struct known_object {
    uint64_t object;
    struct object_names *names; /* NULL while its files are not open */
    WORD_MAP(struct saved_names) saved;
};

struct saved_names {
    uint64_t key; /* the address plus one */
    const char *symbol;
    const struct source_frame *frames;
    size_t frame_count;
};

struct symbolizer {
    pthread_mutex_t lock;
    struct arena saved_frames;
    struct debug_sources sources;
    WORD_MAP(struct known_object) objects;
    struct interner strings;
    name_refusals refusals;
};

/*
 * Ends a step that looked for a file. A refusal matters only if the file was not found elsewhere.
 */
static void settle_refusal(struct symbolizer *symbolizer, struct object_names *names, bool found)
{
    AUTO_FREE char *refusal = debug_access_take_refusal(&names->search.access);
    const char *module = names->search.object->path;

    if (found || !refusal || names->has_told_refusal || symbolizer->refusals.count == MAX_REFUSALS)
        return;
    names->has_told_refusal = true;

    AUTO_FREE char *note = string_format(NAME_REFUSAL_START "%s" NAME_REFUSAL_MIDDLE "%s",
                                         path_basename(module), refusal);
    vector_push(&symbolizer->refusals,
                (struct name_refusal){interner_string(&symbolizer->strings, module),
                                      interner_string(&symbolizer->strings, note)});
}

/* dwz also writes a file without any DWARF, which lacks nothing and gets no note. */
static void open_supplement(struct object_names *names, int from)
{
    struct debug_access *access = &names->search.access;
    struct debug_supplement supplement = debug_supplement_of(names->dwarf);

    names->shared_descriptor = debug_search_supplement(&names->search, &supplement, from);
    names->shared_elf = elf_file_open(names->shared_descriptor);
    names->shared_dwarf = dwarf_file_open(access, names->shared_elf, names->shared_descriptor);
    if (names->shared_dwarf)
        dwarf_setalt(names->dwarf, names->shared_dwarf);
    else if (supplement.id && !names->shared_elf)
        debug_access_explain(access,
                             "its supplementary file %.*s was not found, or is from another "
                             "build; install the one of this build",
                             PATH_MAX, supplement.path);
    else if (supplement.path && !supplement.id)
        debug_access_refuse(access, "its link to a supplementary file", EBADMSG);
    debug_supplement_free(&supplement);
}

static void index_dwarf(struct symbolizer *symbolizer, struct object_names *names, int descriptor)
{
    open_supplement(names, descriptor);
    settle_refusal(symbolizer, names, names->shared_dwarf != NULL);
    names->split =
        (struct split_units){.search = &names->search, .skeleton_descriptor = descriptor};
    dwarf_file_enter(&names->search.access);
    names->index = dwarf_index_create(names->dwarf, &names->split, &symbolizer->strings);
    dwarf_file_leave();
}

static void read_symbols(struct symbolizer *symbolizer, struct object_names *names)
{
    if (!elf_file_section(names->elf, ".symtab") &&
        !elf_file_section(names->debug_elf, ".symtab")) {
        names->mini_elf =
            mini_debug_open(&names->search.access, names->elf, names->search.object->descriptor);
        settle_refusal(symbolizer, names, names->mini_elf != NULL);
    }
    symbol_table_read(&names->symbols, names->elf, names->mini_elf ?: names->debug_elf);
}

static struct object_names *names_create(struct symbolizer *symbolizer, const struct object *object)
{
    struct object_names *names = memory_zeroed(1, sizeof(*names));

    names->search = debug_search_start(object, symbolizer->sources);
    names->debug_descriptor = names->shared_descriptor = -1;
    if (object->kind == OBJECT_UNREADABLE)
        return names;
    /* A file that was overwritten in place has other code now; its debug file still fits. */
    if (object_is_unchanged(object))
        names->elf = elf_file_open(object->descriptor);
    if (!elf_file_section(names->elf, ".debug_info")) {
        names->debug_descriptor = debug_search_separate(&names->search, names->elf);
        names->debug_elf = elf_file_open(names->debug_descriptor);
        settle_refusal(symbolizer, names, names->debug_elf != NULL);
    }
    read_symbols(symbolizer, names);

    int descriptor = names->debug_elf ? names->debug_descriptor : object->descriptor;
    names->dwarf =
        dwarf_file_open(&names->search.access, names->debug_elf ?: names->elf, descriptor);
    settle_refusal(symbolizer, names, names->dwarf != NULL);
    if (names->dwarf)
        index_dwarf(symbolizer, names, descriptor);
    return names;
}

static void names_destroy(struct object_names *names)
{
    if (!names)
        return;
    dwarf_index_destroy(names->index);
    symbol_table_free(&names->symbols);
    dwarf_end(names->dwarf);
    dwarf_end(names->shared_dwarf);
    split_units_free(&names->split);
    elf_end(names->shared_elf);
    elf_end(names->mini_elf);
    elf_end(names->debug_elf);
    elf_end(names->elf);
    cleanup_descriptor(&names->shared_descriptor);
    cleanup_descriptor(&names->debug_descriptor);
    debug_search_free(&names->search);
    free(names);
}

struct symbolizer *symbolizer_create(const struct debug_sources *sources)
{
    return memory_copy(
        &(struct symbolizer){.lock = PTHREAD_MUTEX_INITIALIZER,
                             .sources = sources ? *sources : (struct debug_sources){0}},
        sizeof(struct symbolizer));
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    WORD_MAP_FOR_EACH(known, &symbolizer->objects) {
        names_destroy(known->names);
        word_map_free(&known->saved);
    }
    arena_free(&symbolizer->saved_frames);
    word_map_free(&symbolizer->objects);
    interner_free(&symbolizer->strings);
    vector_free(&symbolizer->refusals);
    free(symbolizer);
}

name_refusals symbolizer_refusals(struct symbolizer *symbolizer)
{
    name_refusals copy = {0};

    pthread_mutex_lock(&symbolizer->lock);
    vector_append(&copy, symbolizer->refusals.items, symbolizer->refusals.count);
    pthread_mutex_unlock(&symbolizer->lock);
    return copy;
}

static struct known_object *known_for(struct symbolizer *symbolizer, const struct object *object)
{
    return word_map_obtain(&symbolizer->objects, (uintptr_t)object);
}

static const struct saved_names *find_saved(struct symbolizer *symbolizer,
                                            const struct object *object, uint64_t address)
{
    return word_map_find(&known_for(symbolizer, object)->saved, address + 1);
}

static struct object_names *names_for(struct symbolizer *symbolizer, const struct object *object)
{
    struct known_object *known = known_for(symbolizer, object);

    if (!known->names)
        known->names = names_create(symbolizer, object);
    return known->names;
}

static const char *read_symbol(struct symbolizer *symbolizer, const struct object *object,
                               uint64_t address)
{
    const struct symbol *symbol =
        symbol_table_find(&names_for(symbolizer, object)->symbols, address);
    /* In Go, a dot follows the package, and begins no suffix. */
    if (symbol && object->kind == OBJECT_GO && symbol->name[0] != '_')
        return interner_string(&symbolizer->strings, symbol->name);

    AUTO_FREE char *name = symbol ? demangle_symbol(symbol->name) : NULL;

    return interner_string(&symbolizer->strings, name);
}

static const char *read_mangled_name(struct symbolizer *symbolizer, const struct object *object,
                                     uint64_t address)
{
    const struct symbol *symbol =
        symbol_table_find(&names_for(symbolizer, object)->symbols, address);

    if (!symbol || (!text_starts_with(symbol->name, "_Z") && !text_starts_with(symbol->name, "_R")))
        return NULL;

    AUTO_FREE char *name =
        string_format("%.*s", (int)MIN(strcspn(symbol->name, "@"), MAX_SYMBOL_BYTES), symbol->name);

    return interner_string(&symbolizer->strings, name);
}

static void read_frames(struct symbolizer *symbolizer, const struct object *object,
                        uint64_t address, source_frames *frames)
{
    struct object_names *names = names_for(symbolizer, object);

    if (names->index) {
        dwarf_file_enter(&names->search.access);
        dwarf_index_resolve(names->index, address, frames);
        dwarf_file_leave();
        settle_refusal(symbolizer, names, false);
    }
    if (!frames->count)
        vector_push(frames, (struct source_frame){0});

    /* The symbol is the name that callers use; DWARF may have an internal alias. */
    vector_last(frames)->function =
        read_symbol(symbolizer, object, address) ?: vector_last(frames)->function;
    vector_last(frames)->symbol = read_mangled_name(symbolizer, object, address);
}

void symbolizer_open_files(struct symbolizer *symbolizer, const struct object *object)
{
    pthread_mutex_lock(&symbolizer->lock);
    names_for(symbolizer, object);
    pthread_mutex_unlock(&symbolizer->lock);
}

const char *symbolizer_symbol(struct symbolizer *symbolizer, const struct object *object,
                              uint64_t address)
{
    if (!object)
        return NULL;
    pthread_mutex_lock(&symbolizer->lock);

    const struct saved_names *saved = find_saved(symbolizer, object, address);
    const char *symbol = saved ? saved->symbol : read_symbol(symbolizer, object, address);

    pthread_mutex_unlock(&symbolizer->lock);
    return symbol;
}

void symbolizer_resolve(struct symbolizer *symbolizer, const struct object *object,
                        uint64_t address, source_frames *frames)
{
    frames->count = 0;
    if (!object) {
        vector_push(frames, (struct source_frame){0});
        return;
    }
    pthread_mutex_lock(&symbolizer->lock);

    const struct saved_names *saved = find_saved(symbolizer, object, address);
    if (saved)
        vector_append(frames, saved->frames, saved->frame_count);
    else
        read_frames(symbolizer, object, address, frames);
    pthread_mutex_unlock(&symbolizer->lock);
}

static void save(struct symbolizer *symbolizer, const struct object *object, uint64_t address)
{
    source_frames frames = {0};

    read_frames(symbolizer, object, address, &frames);

    struct saved_names names = {
        address + 1, read_symbol(symbolizer, object, address),
        arena_copy(&symbolizer->saved_frames, frames.items, frames.count * sizeof(*frames.items)),
        frames.count};
    struct saved_names *entry = word_map_obtain(&known_for(symbolizer, object)->saved, names.key);

    *entry = names;
    vector_free(&frames);
}

/* The lock is taken for one address at a time, so that a profile or a watch gets its turns. */
void symbolizer_save(struct symbolizer *symbolizer, const struct object *object,
                     const address_list *addresses)
{
    VECTOR_FOR_EACH(address, addresses) {
        pthread_mutex_lock(&symbolizer->lock);
        if (!find_saved(symbolizer, object, *address))
            save(symbolizer, object, *address);
        pthread_mutex_unlock(&symbolizer->lock);
    }
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer_close_files(symbolizer, object);
    symbolizer_unlock(symbolizer);
}

bool symbolizer_try_lock(struct symbolizer *symbolizer)
{
    return pthread_mutex_trylock(&symbolizer->lock) == 0;
}

void symbolizer_close_files(struct symbolizer *symbolizer, const struct object *object)
{
    struct known_object *known = known_for(symbolizer, object);

    names_destroy(known->names);
    known->names = NULL;
    if (!word_map_count(&known->saved))
        word_map_remove(&symbolizer->objects, known);
}

void symbolizer_unlock(struct symbolizer *symbolizer)
{
    pthread_mutex_unlock(&symbolizer->lock);
}
