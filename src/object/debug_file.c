#include "object/debug_file.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "object/elf_allowance.h"
#include "object/elf_file.h"

static const char debug_root[] = DEBUG_ROOT;

struct wanted {
    struct debug_search *search;
    const char *build_id; /* NULL: go by the checksum */
    bool is_supplement;   /* its .debug_sup has what stands for the build id */
    GElf_Word checksum;
};

/* It reads no further than the file may reach, since the file can grow meanwhile. */
static bool has_checksum(int descriptor, GElf_Word expected)
{
    unsigned char buffer[1 << 16];
    uint64_t allowance = elf_allowance(descriptor);
    uLong checksum = 0;
    ssize_t length;

    for (uint64_t at = 0;
         at < allowance && (length = pread(descriptor, buffer, sizeof(buffer), (off_t)at)) > 0;
         at += (uint64_t)length)
        checksum = crc32(checksum, buffer, (uInt)length);
    return checksum == expected;
}

static bool matches(int descriptor, const struct wanted *wanted)
{
    const struct object *object = wanted->search->object;
    struct stat status;

    if (fstat(descriptor, &status) != 0 || (object && status.st_dev == object->status.st_dev &&
                                            status.st_ino == object->status.st_ino))
        return false;
    if (!wanted->build_id)
        return has_checksum(descriptor, wanted->checksum);

    Elf *elf = elf_file_open(descriptor);
    AUTO_FREE char *build_id =
        wanted->is_supplement ? debug_supplement_own_id(elf) : elf_file_build_id(elf);
    elf_end(elf);
    return build_id && strcmp(build_id, wanted->build_id) == 0;
}

static int keep_if_matching(int descriptor, const struct wanted *wanted)
{
    if (descriptor >= 0 && matches(descriptor, wanted))
        return descriptor;
    cleanup_descriptor(&descriptor);
    return -1;
}

__attribute__((format(printf, 2, 3))) static int try_path(const struct wanted *wanted,
                                                          const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *path = string_vformat(format, arguments);
    va_end(arguments);

    return keep_if_matching(debug_access_open(&wanted->search->access, path), wanted);
}

/* For a file that memtrace has opened with its own rights. */
static int keep_own(int descriptor, const struct wanted *wanted)
{
    int found = keep_if_matching(descriptor, wanted);

    if (found >= 0 && !wanted->search->own_path)
        wanted->search->own_path = file_view_path_of(NULL, found);
    return found;
}

static int try_folders(const struct wanted *wanted, enum debug_content least)
{
    return keep_own(debug_folders_open(wanted->search->sources.folders, wanted->build_id, least),
                    wanted);
}

static char *path_for_build_id(const char *id)
{
    return string_format("%s/.build-id/%.2s/%s.debug", debug_root, id, id + 2);
}

/*
 * Looks where the target would, and then, for a container's sake, where memtrace would. That is
 * safe because the target chooses nothing of this path but hex digits.
 */
static int try_build_id(const struct wanted *wanted)
{
    if (!wanted->build_id)
        return -1;

    AUTO_FREE char *path = path_for_build_id(wanted->build_id);
    int found = try_path(wanted, "%s", path);
    return found >= 0 ? found : keep_own(file_open_own(path), wanted);
}

static int folder_length(const char *path)
{
    return (int)(path_basename(path) - path);
}

/*
 * Where the object is within the target's root. A library may have been named by a relative path.
 */
static char *place_of(const struct object *object)
{
    if (object->path[0] == '/')
        return string_copy(file_view_inner_path(object->files, object->path));
    return file_view_path_of(object->files, object->descriptor) ?: string_copy("/");
}

/* Where a link's relative name may lead: beside the object, or in a debug folder. */
static int try_link(const struct wanted *wanted, const char *link)
{
    AUTO_FREE char *path = place_of(wanted->search->object);
    int folder = folder_length(path);
    int found = try_path(wanted, "%.*s%s", link[0] == '/' ? 0 : folder, path, link);

    if (found < 0)
        found = try_path(wanted, "%.*s.debug/%s", folder, path, link);
    if (found < 0)
        found = try_path(wanted, "%s%.*s%s", debug_root, folder, path, link);
    return found;
}

/* Nothing says that this file exists, so a folder that may not be entered is not worth a note. */
static int try_suffix(const struct wanted *wanted)
{
    const struct object *object = wanted->search->object;
    AUTO_FREE char *place = place_of(object);
    AUTO_FREE char *path = string_format("%s.debug", place);
    struct debug_access unheard = {.files = object->files};
    int found = keep_if_matching(debug_access_open(&unheard, path), wanted);

    debug_access_free(&unheard);
    return found;
}

/* A link in a file from a folder of memtrace's own is not the target's choice. */
static int try_own_link(const struct wanted *wanted, const char *link)
{
    const char *from = wanted->search->own_path;
    AUTO_FREE char *path =
        string_format("%.*s%s", link[0] == '/' ? 0 : folder_length(from), from, link);

    return keep_if_matching(file_open_own(path), wanted);
}

static int try_server(const struct wanted *wanted)
{
    struct debuginfod *server = wanted->search->sources.server;

    return server && wanted->build_id
               ? keep_if_matching(debuginfod_fetch(server, wanted->build_id), wanted)
               : -1;
}

struct debug_search debug_search_start(const struct object *object, struct debug_sources sources)
{
    return (struct debug_search){
        .object = object, .sources = sources, .access.files = object->files};
}

void debug_search_free(struct debug_search *search)
{
    debug_access_free(&search->access);
    free(search->own_path);
}

int debug_search_separate(struct debug_search *search, Elf *elf)
{
    struct wanted wanted = {.search = search, .build_id = search->object->build_id};
    const char *link = dwelf_elf_gnu_debuglink(elf, &wanted.checksum);
    int found = try_folders(&wanted, DEBUG_CONTENT_DWARF);

    if (found < 0)
        found = try_build_id(&wanted);
    if (found < 0 && link)
        found = try_link(&wanted, link);
    if (found < 0 && wanted.build_id)
        found = try_suffix(&wanted);
    if (found < 0)
        found = try_server(&wanted);
    return found >= 0 ? found : try_folders(&wanted, DEBUG_CONTENT_SYMBOLS);
}

/* A relative link starts at the file that has it, which need not lie beside the object. */
static int try_link_from(const struct wanted *wanted, const char *link, int from)
{
    AUTO_FREE char *path = file_view_path_of(wanted->search->object->files, from);

    return path && link[0] != '/' ? try_path(wanted, "%.*s%s", folder_length(path), path, link)
                                  : -1;
}

int debug_search_supplement(struct debug_search *search, const struct debug_supplement *supplement,
                            int from)
{
    struct wanted wanted = {
        .search = search, .build_id = supplement->id, .is_supplement = supplement->is_standard};

    if (!supplement->id)
        return -1;

    int found = search->own_path ? try_own_link(&wanted, supplement->path) : -1;
    if (found < 0)
        found = try_folders(&wanted, DEBUG_CONTENT_NONE);
    if (found < 0)
        found = try_build_id(&wanted);
    if (found < 0)
        found = try_link_from(&wanted, supplement->path, from);
    if (found < 0)
        found = try_link(&wanted, supplement->path);
    return found >= 0 ? found : try_server(&wanted);
}

/* An object's path may be a link to it, and its skeletons may be in a debug file. */
int debug_search_package(struct debug_search *search, int from, char **path)
{
    const struct object *object = search->object;
    AUTO_FREE char *place = place_of(object);
    AUTO_FREE char *real_place = file_view_path_of(object->files, object->descriptor);
    AUTO_FREE char *skeletons = file_view_path_of(object->files, from);
    AUTO_FREE char *in_debug_root = string_format("%s%s", debug_root, real_place ?: place);
    AUTO_FREE char *beside_skeletons = skeletons ? string_format("%.*s%s", folder_length(skeletons),
                                                                 skeletons, path_basename(place))
                                                 : NULL;
    const char *stems[] = {place, real_place, skeletons, beside_skeletons, in_debug_root};

    for (size_t i = 0; i < ARRAY_LENGTH(stems); i++) {
        AUTO_FREE char *candidate = stems[i] ? string_format("%s.dwp", stems[i]) : NULL;
        int found = candidate ? debug_access_open(&search->access, candidate) : -1;

        if (found >= 0) {
            *path = string_copy(candidate);
            return found;
        }
    }
    return -1;
}

int debug_file_open(const struct object *object, Elf *elf, const struct debug_folders *folders)
{
    struct debug_search search =
        debug_search_start(object, (struct debug_sources){.folders = folders});
    int found = debug_search_separate(&search, elf);

    debug_search_free(&search);
    return found;
}

int debug_file_open_by_id(const struct debug_sources *sources, const char *build_id)
{
    struct debug_search search = {.sources = *sources};
    struct wanted wanted = {.search = &search, .build_id = build_id};
    AUTO_FREE char *path = path_for_build_id(build_id);
    int found = try_folders(&wanted, DEBUG_CONTENT_DWARF);

    if (found < 0)
        found = keep_if_matching(file_open_own(path), &wanted);
    if (found < 0)
        found = try_server(&wanted);
    if (found < 0)
        found = try_folders(&wanted, DEBUG_CONTENT_SYMBOLS);
    debug_search_free(&search);
    return found;
}
