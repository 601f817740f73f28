#include "inspect/core_code.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "object/elf_allowance.h"
#include "object/first_page.h"

enum {
    MAX_VDSO_BYTES = 1 << 20
};

struct known_file {
    uint64_t inode;
    uint64_t first_page; /* an address at which the core has that page, or 0 */
    bool was_sought;
    struct object *object;
};

struct search {
    struct core_memory *memory;
    struct mapped_files *files;
    WORD_MAP(struct known_file) known;
    string_list *notes;
    uint64_t noted_files;
};

static int open_path(const struct search *search, const char *path)
{
    errno = ENOENT;
    return *path == '/' ? file_view_open(search->files->code.files, path, ELF_MAX_BYTES) : -1;
}

static bool read_files_page(int descriptor, struct first_page *page)
{
    *page = (struct first_page){0};
    return descriptor >= 0 && pread(descriptor, page, sizeof(*page), 0) > 0;
}

/* Lists how the file that begins at this mapping is loaded, if it is a program or a library. */
static void list_parts(struct search *search, const struct proc_mapping *mapping,
                       loaded_parts *parts)
{
    struct first_page page;

    parts->count = 0;
    if (core_memory_read_stored(search->memory, mapping->start, &page, sizeof(page))) {
        struct known_file *file = word_map_obtain(&search->known, mapping->inode);

        file->first_page = file->first_page ?: mapping->start;
        first_page_list_parts(&page, parts);
    } else if (search->memory->core->is_from_debugger) {
        AUTO_CLOSE int descriptor = open_path(search, mapping->path);

        if (read_files_page(descriptor, &page))
            first_page_list_parts(&page, parts);
    }
}

/* The loader leaves what lies between two parts unreadable. */
static void infer_permissions(struct proc_mapping *mapping, uint64_t base,
                              const loaded_parts *parts)
{
    mapping->readable = false;
    VECTOR_FOR_EACH(part, parts) {
        if (part->span.start < mapping->end - base && mapping->start - base < part->span.end) {
            mapping->readable = true;
            mapping->executable |= part->executable;
        }
    }
}

/* In a small file, several parts can begin in the first page, which is then mapped for each. */
static void read_first_pages(struct search *search, struct proc_maps *maps)
{
    const struct proc_mapping *first = NULL;
    loaded_parts parts = {0};

    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (!mapping->inode)
            continue;
        if (!first || first->inode != mapping->inode || !parts.count ||
            mapping->start - first->start >= vector_last(&parts)->span.end) {
            first = mapping->file_offset ? NULL : mapping;
            if (first)
                list_parts(search, first, &parts);
        }
        if (!first || !parts.count)
            continue;
        /* The loader's mappings are private, even those of a file in /dev/shm. */
        mapping->shared = false;
        if (!core_memory_segment_at(search->memory, mapping->start))
            infer_permissions(mapping, first->start, &parts);
    }
    vector_free(&parts);
}

enum likeness {
    LIKENESS_UNKNOWN, /* the core does not have the first page */
    LIKENESS_NONE,
    LIKENESS_OF_FIRST_PAGE, /* the pages are equal, but have no build id */
    LIKENESS_OF_BUILD_ID,
};

static enum likeness compare_with_core(const struct search *search, const struct known_file *file,
                                       int descriptor)
{
    struct first_page kept;
    struct first_page found;

    if (!file->first_page ||
        !core_memory_read_stored(search->memory, file->first_page, &kept, sizeof(kept)))
        return LIKENESS_UNKNOWN;
    if (!read_files_page(descriptor, &found))
        return LIKENESS_NONE;

    AUTO_FREE char *kept_id = first_page_build_id(&kept);
    AUTO_FREE char *found_id = first_page_build_id(&found);
    if (kept_id)
        return found_id && strcmp(kept_id, found_id) == 0 ? LIKENESS_OF_BUILD_ID : LIKENESS_NONE;
    return memcmp(&kept, &found, sizeof(kept)) == 0 ? LIKENESS_OF_FIRST_PAGE : LIKENESS_NONE;
}

static void note_file(struct search *search, const char *path, const char *fault, const char *fix)
{
    AUTO_FREE char *name = text_printable(path);

    if (++search->noted_files <= CORE_MAX_FILE_NOTES)
        vector_push(search->notes,
                    string_format("%s %s, so names of globals and types may be missing. %s.", name,
                                  fault, fix));
}

/*
 * Only a build id proves that the file has what the process saw. A file without one still gives its
 * layout and its symbols, but it does not stand in for the process's memory.
 */
static struct object *open_object(struct search *search, const struct known_file *file,
                                  const char *path)
{
    static const char restore[] = "Put the build that the process ran at that path";
    int descriptor = open_path(search, path);

    if (descriptor < 0) {
        const char *fix = errno == EACCES ? "Run as a user who may read it" : restore;
        AUTO_FREE char *fault = string_format(
            "cannot be opened (%s)", errno == EMEDIUMTYPE ? "not a regular file" : strerror(errno));

        note_file(search, path, fault, fix);
        return NULL;
    }

    enum likeness likeness = compare_with_core(search, file, descriptor);
    if (likeness == LIKENESS_UNKNOWN)
        note_file(search, path, "cannot be checked against a build id in the core",
                  search->memory->core->lost_bytes
                      ? "Write the core again in full"
                      : "Set bit 4 of /proc/PID/coredump_filter, and write the core again");
    if (likeness == LIKENESS_NONE)
        note_file(search, path, "is not the file that the process had mapped", restore);
    if (likeness == LIKENESS_UNKNOWN || likeness == LIKENESS_NONE) {
        close(descriptor);
        return NULL;
    }

    struct object *object =
        object_store_obtain(&search->files->store, descriptor, path, search->files->code.files);
    if (!object || object->kind == OBJECT_UNREADABLE) {
        note_file(search, path, "cannot be read as a program or a library", restore);
        return NULL;
    }
    if (likeness == LIKENESS_OF_BUILD_ID)
        search->memory->files.items[file->inode] = object->descriptor;
    else
        note_file(search, path, "has no build id to check it by", "Link it with -Wl,--build-id");
    return object;
}

/* The core may be from another kernel, so memtrace's own vDSO will not do. */
static struct object *copy_vdso(struct search *search, const struct proc_mapping *mapping)
{
    size_t size = mapping->end - mapping->start;
    AUTO_FREE void *bytes = size <= MAX_VDSO_BYTES ? memory_zeroed(1, size) : NULL;

    if (!bytes || !core_memory_read_stored(search->memory, mapping->start, bytes, size))
        return NULL;

    int descriptor = memfd_create("vdso", MFD_CLOEXEC);
    if (descriptor >= 0 && write(descriptor, bytes, size) == (ssize_t)size)
        return object_store_obtain(&search->files->store, descriptor, mapping->path, NULL);
    cleanup_descriptor(&descriptor);
    return NULL;
}

/* Code in shared memory is generated, and has no file to miss. */
static struct object *object_behind(struct search *search, const struct proc_mapping *mapping)
{
    if (!mapping->inode)
        return strcmp(mapping->path, "[vdso]") == 0 ? copy_vdso(search, mapping) : NULL;

    struct known_file *file = word_map_obtain(&search->known, mapping->inode);
    if (!file->was_sought && (!mapping->shared || text_starts_with(mapping->path, "/dev/shm/")))
        file->object = open_object(search, file, mapping->path);
    file->was_sought = true;
    return file->object;
}

struct mapped_files *core_code_open(struct core_memory *memory, struct proc_maps *maps,
                                    string_list *notes)
{
    struct mapped_files *files = memory_zeroed(1, sizeof(*files));
    struct search search = {.memory = memory, .files = files, .notes = notes};

    files->code = (struct code_map){.objects = &files->store,
                                    .files = proc_read_file_view((uint32_t)getpid())};
    read_first_pages(&search, maps);
    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (mapping->executable)
            code_map_add_mapping(&files->code, mapping, object_behind(&search, mapping));
    }
    if (search.noted_files > CORE_MAX_FILE_NOTES)
        vector_push(
            notes, string_format(
                       "Names may also be missing for %s.",
                       format_counted(search.noted_files - CORE_MAX_FILE_NOTES, "more file").text));
    word_map_free(&search.known);
    return files;
}
