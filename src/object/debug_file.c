#include "object/debug_file.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "object/elf_file.h"

static const char debug_root[] = "/usr/lib/debug";

struct wanted {
    const struct object *object;
    const char *build_id; /* NULL: go by the checksum */
    GElf_Word checksum;
};

static bool has_checksum(int descriptor, GElf_Word expected)
{
    unsigned char buffer[1 << 16];
    uLong checksum = 0;

    for (ssize_t length; (length = read(descriptor, buffer, sizeof(buffer))) > 0;)
        checksum = crc32(checksum, buffer, (uInt)length);
    return checksum == expected;
}

static bool matches(int descriptor, const struct wanted *wanted)
{
    struct stat status;

    if (fstat(descriptor, &status) != 0 || (status.st_dev == wanted->object->status.st_dev &&
                                            status.st_ino == wanted->object->status.st_ino))
        return false;
    if (!wanted->build_id)
        return has_checksum(descriptor, wanted->checksum);

    Elf *elf = elf_file_open(descriptor);
    AUTO_FREE char *build_id = elf_file_build_id(elf);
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

/* Looks where the target would, and then, for a container's sake, where memtrace would. */
__attribute__((format(printf, 2, 3))) static int try_path(const struct wanted *wanted,
                                                          const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *path = string_vformat(format, arguments);
    va_end(arguments);

    int found = keep_if_matching(file_view_open(wanted->object->files, path), wanted);
    return found >= 0 ? found : keep_if_matching(file_view_open(NULL, path), wanted);
}

static int try_build_id(const struct wanted *wanted)
{
    const char *id = wanted->build_id;

    return id ? try_path(wanted, "%s/.build-id/%.2s/%s.debug", debug_root, id, id + 2) : -1;
}

/* Where a link's relative name may lead: beside the object, or in a debug folder. */
static int try_link(const struct wanted *wanted, const char *link)
{
    const char *path = wanted->object->path;
    int folder = (int)(path_basename(path) - path);
    int found = try_path(wanted, "%.*s%s", link[0] == '/' ? 0 : folder, path, link);

    if (found < 0)
        found = try_path(wanted, "%.*s.debug/%s", folder, path, link);
    if (found < 0)
        found = try_path(wanted, "%s%.*s%s", debug_root, folder, path, link);
    return found;
}

static int try_server(const struct wanted *wanted, struct debuginfod *server)
{
    return server && wanted->build_id
               ? keep_if_matching(debuginfod_fetch(server, wanted->build_id), wanted)
               : -1;
}

int debug_file_open(const struct object *object, Elf *elf, struct debuginfod *server)
{
    struct wanted wanted = {.object = object, .build_id = object->build_id};
    const char *link = dwelf_elf_gnu_debuglink(elf, &wanted.checksum);
    int found = try_build_id(&wanted);

    if (found < 0 && link)
        found = try_link(&wanted, link);
    if (found < 0 && wanted.build_id)
        found = try_path(&wanted, "%s.debug", object->path);
    return found >= 0 ? found : try_server(&wanted, server);
}

int debug_file_open_shared(const struct object *object, Dwarf *dwarf, struct debuginfod *server)
{
    const char *link;
    const void *bytes;
    ssize_t length = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &bytes);
    AUTO_FREE char *build_id = length > 0 ? build_id_text(bytes, length) : NULL;
    struct wanted wanted = {.object = object, .build_id = build_id};

    if (!build_id)
        return -1;
    int found = try_build_id(&wanted);
    if (found < 0)
        found = try_link(&wanted, link);
    return found >= 0 ? found : try_server(&wanted, server);
}
