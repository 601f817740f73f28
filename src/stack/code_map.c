#include "stack/code_map.h"

#include <sys/param.h>

#include "base/text.h"
#include "base/word_map.h"
#include "object/elf_allowance.h"
#include "wire/spliced.h"

const struct module *code_map_find(const struct code_map *map, uint64_t address)
{
    const struct module *module = vector_floor(&map->modules, start, address);

    return module && address < module->end ? module : NULL;
}

/* The indexes of the modules that overlap these addresses. If none does, where a new one goes. */
static struct span find_overlap(const struct code_map *map, uint64_t start, uint64_t end)
{
    const struct module *last = vector_floor(&map->modules, start, end - 1);
    struct span overlap = {.end = last ? (uint64_t)(last - map->modules.items) + 1 : 0};

    overlap.start = overlap.end;
    while (overlap.start && map->modules.items[overlap.start - 1].end > start)
        overlap.start--;
    return overlap;
}

/* Generated code comes and goes unannounced, so it is in nobody's way. */
static bool is_free(const struct code_map *map, uint64_t start, uint64_t end)
{
    struct span overlap = find_overlap(map, start, end);

    for (uint64_t i = overlap.start; i < overlap.end; i++) {
        if (map->modules.items[i].object)
            return false;
    }
    return start < end;
}

/* A runtime makes parts of its code writable for a moment, so runs of it only grow. */
static void add_module(struct code_map *map, struct module module)
{
    if (!is_free(map, module.start, module.end))
        return;

    module_list *modules = &map->modules;
    struct span overlap = find_overlap(map, module.start, module.end);
    size_t following = modules->count - overlap.end;

    if (!module.object && overlap.start < overlap.end) {
        module.start = MIN(module.start, modules->items[overlap.start].start);
        module.end = MAX(module.end, modules->items[overlap.end - 1].end);
    }
    vector_reserve(modules, modules->count + 1);
    memmove(&modules->items[overlap.start + 1], &modules->items[overlap.end],
            following * sizeof(module));
    modules->items[overlap.start] = module;
    modules->count = overlap.start + 1 + following;
}

/* .NET writes its code through a second mapping of a memory file. Code in a library is private. */
static bool holds_generated_code(const struct proc_mapping *mapping)
{
    return !mapping->inode || (mapping->shared && (text_starts_with(mapping->path, "/memfd:") ||
                                                   text_starts_with(mapping->path, "/dev/zero")));
}

static struct object *object_behind(struct code_map *map, const struct proc_mapping *mapping)
{
    if (strcmp(mapping->path, "[vdso]") == 0)
        return object_store_vdso(map->objects);
    if (holds_generated_code(mapping))
        return NULL;
    return object_store_obtain(map->objects, proc_open_mapping(map->tid, mapping, map->files),
                               mapping->path, map->files);
}

static uint64_t bias_of(const struct proc_mapping *mapping, const struct object *object)
{
    uint64_t file_start = mapping->start - mapping->file_offset;
    uint64_t end_offset = mapping->end - file_start;

    if (!object)
        return 0;
    VECTOR_FOR_EACH(segment, &object->code) {
        if (segment->file_offset < end_offset &&
            mapping->file_offset < segment->file_offset + segment->size)
            return file_start + segment->file_offset - segment->address;
    }
    return file_start;
}

void code_map_add_mapping(struct code_map *map, const struct proc_mapping *mapping,
                          struct object *object)
{
    add_module(map,
               (struct module){mapping->start, mapping->end, bias_of(mapping, object), object});
}

void code_map_read_present(struct code_map *map)
{
    struct proc_maps maps = proc_read_maps(map->tid);

    add_module(map, map->spliced);
    VECTOR_FOR_EACH(mapping, &maps.mappings) {
        if (!mapping->executable || !is_free(map, mapping->start, mapping->end) ||
            text_starts_with(mapping->path, SPLICED_PATH_PREFIX SPLICED_FILE_PREFIX))
            continue;
        code_map_add_mapping(map, mapping, object_behind(map, mapping));
    }
    proc_maps_free(&maps);
}

bool code_map_add_spliced(struct code_map *map, const struct proc_mapping *mapping, int copy)
{
    struct object *object =
        copy < 0 ? object_behind(map, mapping)
                 : object_store_obtain(map->objects, copy, mapping->path, map->files);
    size_t kept = 0;

    /* A mapping that an errand has since replaced may have been read as generated code. */
    VECTOR_FOR_EACH(module, &map->modules) {
        if (module->end <= mapping->start || module->start >= mapping->end)
            map->modules.items[kept++] = *module;
    }
    map->modules.count = kept;
    if (object)
        map->spliced = (struct module){mapping->start, mapping->end, mapping->start, object};
    add_module(map, map->spliced);
    return object != NULL;
}

/* For a library that has been unloaded since: its path counts if it still leads to its inode. */
static struct object *object_by_path(struct code_map *map, const struct library *library)
{
    AUTO_FREE char *link = string_format("/proc/%u/cwd", map->tid);
    AUTO_FREE char *folder =
        library->path[0] == '/' ? string_copy("") : file_view_read_link(map->files, link);
    AUTO_FREE char *path = folder ? string_format("%s/%s", folder, library->path) : NULL;
    int descriptor = path ? file_view_open(map->files, path, ELF_MAX_BYTES) : -1;

    if (library->inode != LIBRARY_ANY_INODE)
        descriptor = descriptor_with_inode(descriptor, library->inode);
    if (descriptor < 0)
        return NULL;
    return object_store_obtain(map->objects, descriptor, library->path, map->files);
}

static void add_library(struct code_map *map, const struct library *library,
                        const struct proc_maps *maps, bool is_latest)
{
    const struct proc_mapping *mapping = proc_maps_find(maps, library->dynamic_address);
    struct object *object = NULL;

    if (mapping && (is_latest || mapping->inode == library->inode))
        object = object_behind(map, mapping);
    /* The mapping can change between reading the maps and opening it. */
    if (!object || object->descriptor < 0 ||
        (mapping->inode && !is_latest && object->status.st_ino != library->inode))
        object = object_by_path(map, library);
    if (!object)
        return;
    VECTOR_FOR_EACH(segment, &object->code) {
        uint64_t start = library->bias + segment->address;

        add_module(map, (struct module){start, start + segment->size, library->bias, object});
    }
}

struct listed_bias {
    uint64_t key; /* the bias with its lowest bit set, since a bias can be 0 */
    uint64_t is_mapped;
};

/* A library is known by its bias: another can take its place only after a list without it. */
void code_map_apply_list(struct code_map *map, const library_list *libraries,
                         const volatile uint32_t *changes, uint32_t change)
{
    WORD_MAP(struct listed_bias) biases = {0};
    struct proc_maps maps = {0};
    struct listed_bias *listed;
    size_t kept = 0;

    VECTOR_FOR_EACH(library, libraries)
        word_map_obtain(&biases, library->bias | 1);
    VECTOR_FOR_EACH(module, &map->modules) {
        listed = module->object ? word_map_find(&biases, module->bias | 1) : NULL;
        if (listed)
            listed->is_mapped = true;
        if (listed || !module->object)
            map->modules.items[kept++] = *module;
    }
    map->modules.count = kept;
    add_module(map, map->spliced);

    VECTOR_FOR_EACH(library, libraries) {
        listed = word_map_find(&biases, library->bias | 1);
        if (listed->is_mapped)
            continue;
        if (!maps.text)
            maps = proc_read_maps(map->tid);
        add_library(map, library, &maps, *changes == change);
    }
    proc_maps_free(&maps);
    word_map_free(&biases);
}

void code_map_free(struct code_map *map)
{
    vector_free(&map->modules);
}
