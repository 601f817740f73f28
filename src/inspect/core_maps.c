#include "inspect/core_maps.h"

#include <sys/param.h>

#include "base/text.h"
#include "object/first_page.h"

enum {
    MAX_GUARD_BYTES = 64 << 10,
    MAX_HEAP_DISTANCE = 1 << 30, /* that the kernel leaves at random above the program */
    PROBED_BYTES = 1 << 20,      /* at a time, in the search for a page that is not zero */
};

/* A core does not say which mappings are shared. These kinds nearly always are. */
static bool is_shared(const char *path)
{
    return strcmp(path, "/dev/zero") == 0 || text_starts_with(path, "/SYSV") ||
           text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/shm/") ||
           strcmp(path, "anon_inode:[io_uring]") == 0 || strcmp(path, "/[aio]") == 0 ||
           strcmp(path, "/secretmem") == 0;
}

/* Copies the paths into the text of `maps`. Returns them by their ids, in an array to be freed. */
static const char **copy_paths(const struct interner *paths, struct proc_maps *maps)
{
    const char **copies = (const char **)memory_zeroed(interner_count(paths) + 1, sizeof(*copies));
    size_t size = 1;

    for (uint32_t id = 0; id < interner_count(paths); id++)
        size += interner_entry(paths, id)->size;

    char *next = maps->text = memory_zeroed(size, 1);
    for (uint32_t id = 0; id < interner_count(paths); id++) {
        const struct interned *path = interner_entry(paths, id);

        copies[id] = memcpy(next, path->bytes, path->size);
        proc_strip_deleted_mark(next);
        next += path->size;
    }
    return copies;
}

static void set_file(struct proc_mapping *mapping, const struct core_mapped_file *file,
                     const char *const *paths)
{
    mapping->file_offset = file->file_offset + (mapping->start - file->start);
    mapping->inode = (uint64_t)file->path + 1;
    mapping->path = paths[file->path];
    mapping->shared = is_shared(mapping->path);
}

static const char *name_of_anonymous(const struct core_notes *notes, struct span span)
{
    if (notes->stack_address && span_holds(span, notes->stack_address))
        return "[stack]";
    if (notes->vdso && span.start == notes->vdso)
        return "[vdso]";
    /* Only one mapping lies in the kernel's half of the addresses. */
    return span.start > INT64_MAX ? "[vsyscall]" : "";
}

static bool has_only_zeros(const struct core_memory *memory, const struct core_segment *segment)
{
    uint64_t end = segment->start + segment->stored_bytes;
    span_list nonzero = {0};

    /* The steps grow, so that a huge hole takes few of them. */
    for (uint64_t at = segment->start; at < end && !nonzero.count;) {
        uint64_t step = MIN(end - at, MAX(PROBED_BYTES, at - segment->start));

        at = core_memory_find(memory, (struct span){at, at + step}, CORE_SKIP_ZEROS, &nonzero);
    }

    bool is_empty = !nonzero.count;
    vector_free(&nonzero);
    return is_empty;
}

static void add_segments(const struct core_memory *memory, const char *const *paths,
                         struct proc_maps *maps)
{
    const struct core_file *core = memory->core;

    VECTOR_FOR_EACH(segment, &core->segments) {
        const struct core_mapped_file *file =
            vector_floor(&core->notes.files, start, segment->start);
        struct proc_mapping mapping = {
            .start = segment->start,
            .end = segment->end,
            .readable = segment->readable,
            .writable = segment->writable,
            .executable = segment->executable,
            .path = name_of_anonymous(&core->notes, (struct span){segment->start, segment->end})};

        /* A debugger writes a guard or a reserve as zeros that can be read but not written. */
        if (file && segment->start < file->end)
            set_file(&mapping, file, paths);
        else if (core->is_from_debugger && !mapping.writable && !mapping.executable)
            mapping.readable = mapping.readable && !has_only_zeros(memory, segment);
        vector_push(&maps->mappings, mapping);
    }
}

/* A debugger has no segment for pages that it could read from their file. */
static void add_unlisted_files(const struct core_file *core, const char *const *paths,
                               struct proc_maps *maps)
{
    size_t next = 0;

    VECTOR_FOR_EACH(file, &core->notes.files) {
        for (uint64_t at = file->start; at < file->end;) {
            while (next < core->segments.count && core->segments.items[next].end <= at)
                next++;

            bool has_next = next < core->segments.count;
            struct proc_mapping mapping = {
                .start = at,
                .end = has_next ? MIN(file->end, core->segments.items[next].start) : file->end,
                .readable = true};
            if (mapping.start < mapping.end) {
                set_file(&mapping, file, paths);
                vector_push(&maps->mappings, mapping);
            }
            at = has_next ? core->segments.items[next].end : file->end;
        }
    }
}

static int compare_mappings(const void *left, const void *right)
{
    return ORDER(((const struct proc_mapping *)left)->start,
                 ((const struct proc_mapping *)right)->start);
}

/*
 * A debugger may leave a guard out. A thread's stack is recognised by its guard, so a small gap
 * below anonymous memory is taken for one.
 */
static void add_guards(struct proc_maps *maps)
{
    for (size_t i = 1, count = maps->mappings.count; i < count; i++) {
        struct proc_mapping above = maps->mappings.items[i];
        uint64_t start = maps->mappings.items[i - 1].end;

        if (above.writable && !*above.path && start < above.start &&
            above.start - start <= MAX_GUARD_BYTES)
            vector_push(&maps->mappings,
                        (struct proc_mapping){.start = start, .end = above.start, .path = ""});
    }
    vector_sort(&maps->mappings, compare_mappings);
}

/* Where the program's variables end, or 0 if the core does not have its first page. */
static uint64_t end_of_program(const struct core_memory *memory)
{
    const struct proc_mapping *first =
        proc_maps_find(memory->maps, memory->core->notes.program_headers);
    loaded_parts parts = {0};
    struct first_page page;

    if (first && core_memory_read_stored(memory, first->start, &page, sizeof(page)))
        first_page_list_parts(&page, &parts);

    uint64_t end = parts.count ? first->start + vector_last(&parts)->span.end : 0;
    vector_free(&parts);
    return roundup(end, core_notes_page_bytes(&memory->core->notes));
}

/*
 * A core does not say where the heap of sbrk is, but it is the next thing above the program. The
 * exception is a static program without fixed addresses, which lies high up among other mappings.
 */
static void name_heap(const struct core_memory *memory, struct proc_maps *maps)
{
    uint64_t end = end_of_program(memory);

    if (!end || (!memory->core->notes.loader && end > UINT32_MAX))
        return;
    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (mapping->end <= end)
            continue;
        if (mapping->writable && !*mapping->path &&
            MAX(mapping->start, end) - end <= MAX_HEAP_DISTANCE)
            mapping->path = "[heap]";
        return;
    }
}

void core_maps_list(const struct core_memory *memory, struct proc_maps *maps)
{
    const char **paths = copy_paths(&memory->core->notes.paths, maps);

    add_segments(memory, paths, maps);
    add_unlisted_files(memory->core, paths, maps);
    vector_sort(&maps->mappings, compare_mappings);
    name_heap(memory, maps);
    if (memory->core->is_from_debugger)
        add_guards(maps);
    free((void *)paths);
}
