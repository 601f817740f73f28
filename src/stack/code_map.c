#include "stack/code_map.h"

#include "base/text.h"
#include "base/word_map.h"
#include "object/elf_allowance.h"
#include "wire/spliced.h"

const struct module *code_map_find(const struct code_map *map, uint64_t address)
{
    const struct module *module = vector_floor(&map->modules, start, address);

    return module && address < module->end ? module : NULL;
}

static bool is_free(const struct code_map *map, uint64_t start, uint64_t end)
{
    const struct module *before = vector_floor(&map->modules, start, end - 1);

    return start < end && (!before || before->end <= start);
}

static void add_module(struct code_map *map, struct module module)
{
    if (!is_free(map, module.start, module.end))
        return;

    size_t index = map->modules.count;
    vector_push(&map->modules, module);
    for (; index > 0 && map->modules.items[index - 1].start > module.start; index--)
        map->modules.items[index] = map->modules.items[index - 1];
    map->modules.items[index] = module;
}

static struct object *object_behind(struct code_map *map, const struct proc_mapping *mapping)
{
    if (strcmp(mapping->path, "[vdso]") == 0)
        return object_store_vdso(map->objects);
    if (!mapping->inode)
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
        if (listed) {
            listed->is_mapped = true;
            map->modules.items[kept++] = *module;
        }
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
