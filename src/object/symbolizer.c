#include "object/symbolizer.h"

#include "base/word_map.h"
#include "object/debug_file.h"
#include "object/demangle.h"
#include "object/dwarf_index.h"
#include "object/elf_file.h"
#include "object/symbol_table.h"

struct object_names {
    Elf *elf;
    int debug_descriptor;
    Elf *debug_elf;
    Dwarf *dwarf;
    int shared_descriptor;
    Elf *shared_elf;
    Dwarf *shared_dwarf;
    struct symbol_table symbols;
    struct dwarf_index *index;
};

struct known_object {
    uint64_t object;
    struct object_names *names;
};

struct symbolizer {
    struct debuginfod *server;
    struct word_map objects;
    struct interner strings;
};

static Dwarf *open_dwarf(Elf *elf)
{
    return elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

static struct object_names *names_create(struct symbolizer *symbolizer, const struct object *object)
{
    struct object_names *names = memory_zeroed(1, sizeof(*names));

    names->debug_descriptor = names->shared_descriptor = -1;
    if (object->kind == OBJECT_UNREADABLE)
        return names;
    /* A file that was overwritten in place has other code now; its debug file still fits. */
    if (object_is_unchanged(object))
        names->elf = elf_file_open(object->descriptor);
    if (!elf_file_section(names->elf, ".debug_info")) {
        names->debug_descriptor = debug_file_open(object, names->elf, symbolizer->server);
        names->debug_elf = elf_file_open(names->debug_descriptor);
    }
    symbol_table_read(&names->symbols, names->elf, names->debug_elf);

    names->dwarf = open_dwarf(names->debug_elf ?: names->elf);
    if (names->dwarf) {
        names->shared_descriptor = debug_file_open_shared(object, names->dwarf, symbolizer->server);
        names->shared_elf = elf_file_open(names->shared_descriptor);
        names->shared_dwarf = open_dwarf(names->shared_elf);
        if (names->shared_dwarf)
            dwarf_setalt(names->dwarf, names->shared_dwarf);
        names->index = dwarf_index_create(names->dwarf, &symbolizer->strings);
    }
    return names;
}

static void names_destroy(struct object_names *names)
{
    dwarf_index_destroy(names->index);
    symbol_table_free(&names->symbols);
    dwarf_end(names->dwarf);
    dwarf_end(names->shared_dwarf);
    elf_end(names->shared_elf);
    elf_end(names->debug_elf);
    elf_end(names->elf);
    cleanup_descriptor(&names->shared_descriptor);
    cleanup_descriptor(&names->debug_descriptor);
    free(names);
}

struct symbolizer *symbolizer_create(struct debuginfod *server)
{
    return memory_copy(&(struct symbolizer){.server = server}, sizeof(struct symbolizer));
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    const struct known_object *known;

    if (!symbolizer)
        return;
    for (size_t i = 0; (known = word_map_next(&symbolizer->objects, sizeof(*known), &i));)
        names_destroy(known->names);
    word_map_free(&symbolizer->objects);
    interner_free(&symbolizer->strings);
    free(symbolizer);
}

static struct object_names *names_for(struct symbolizer *symbolizer, const struct object *object)
{
    struct known_object *known =
        word_map_obtain(&symbolizer->objects, sizeof(*known), (uintptr_t)object);

    if (!known->names)
        known->names = names_create(symbolizer, object);
    return known->names;
}

const char *symbolizer_symbol(struct symbolizer *symbolizer, const struct object *object,
                              uint64_t address)
{
    const struct symbol *symbol =
        object ? symbol_table_find(&names_for(symbolizer, object)->symbols, address) : NULL;
    AUTO_FREE char *name = symbol ? demangle_symbol(symbol->name) : NULL;

    return interner_string(&symbolizer->strings, name);
}

void symbolizer_resolve(struct symbolizer *symbolizer, const struct object *object,
                        uint64_t address, source_frames *frames)
{
    struct object_names *names = object ? names_for(symbolizer, object) : NULL;

    frames->count = 0;
    if (names && names->index)
        dwarf_index_resolve(names->index, address, frames);
    if (!frames->count)
        vector_push(frames, (struct source_frame){0});

    /* The symbol is the name that callers use; DWARF may have an internal alias. */
    vector_last(frames)->function =
        symbolizer_symbol(symbolizer, object, address) ?: vector_last(frames)->function;
}
