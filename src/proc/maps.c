#include "proc/maps.h"

#include <errno.h>
#include <limits.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"

/* A line has these fields: start-end, permissions, offset, device, inode and path. */
static bool parse_mapping(char *line, struct proc_mapping *mapping)
{
    char *fields[5];

    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++) {
        fields[i] = strsep(&line, " ");
        if (!line)
            return false;
    }
    char *dash;
    mapping->start = strtoull(fields[0], &dash, 16);
    mapping->end = strtoull(*dash ? dash + 1 : dash, NULL, 16);
    mapping->readable = strchr(fields[1], 'r') != NULL;
    mapping->writable = strchr(fields[1], 'w') != NULL;
    mapping->shared = strchr(fields[1], 's') != NULL;
    mapping->executable = strchr(fields[1], 'x') != NULL;
    mapping->file_offset = strtoull(fields[2], NULL, 16);

    char *colon;
    unsigned major = (unsigned)strtoul(fields[3], &colon, 16);
    mapping->device = makedev(major, (unsigned)strtoul(*colon ? colon + 1 : colon, NULL, 16));
    mapping->inode = strtoull(fields[4], NULL, 10);
    line += strspn(line, " ");
    proc_strip_deleted_mark(line);
    mapping->path = line;
    return true;
}

struct proc_maps proc_read_maps(uint32_t pid)
{
    struct proc_maps maps = {.text = proc_read(pid, "maps", NULL)};
    char *rest = maps.text;
    struct proc_mapping mapping;

    maps.failure = maps.text ? 0 : errno;
    while (rest) {
        if (parse_mapping(strsep(&rest, "\n"), &mapping))
            vector_push(&maps.mappings, mapping);
    }
    return maps;
}

const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, uint64_t address)
{
    const struct proc_mapping *mapping = vector_floor(&maps->mappings, start, address);

    return mapping && address < mapping->end ? mapping : NULL;
}

const struct proc_mapping *proc_maps_find_named(const struct proc_maps *maps, const char *path)
{
    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (strcmp(mapping->path, path) == 0)
            return mapping;
    }
    return NULL;
}

bool proc_mapping_is_of_module(const struct proc_maps *maps, const struct proc_mapping *mapping)
{
    const size_t reach = 8;
    size_t index = (size_t)(mapping - maps->mappings.items);

    for (size_t i = index > reach ? index - reach : 0;
         mapping->inode && !mapping->shared && i < maps->mappings.count && i <= index + reach;
         i++) {
        const struct proc_mapping *other = &maps->mappings.items[i];

        if (other->executable && other->inode == mapping->inode && other->device == mapping->device)
            return true;
    }
    return false;
}

void proc_maps_free(struct proc_maps *maps)
{
    vector_free(&maps->mappings);
    free(maps->text);
}

char *proc_link_to_mapping(uint32_t pid, const struct proc_mapping *mapping)
{
    return string_format("/proc/%u/map_files/%lx-%lx", pid, mapping->start, mapping->end);
}

bool proc_can_open_mappings(uint32_t pid, const struct proc_maps *maps)
{
    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (mapping->executable && mapping->inode) {
            AUTO_FREE char *link = proc_link_to_mapping(pid, mapping);
            struct stat status;

            return stat(link, &status) == 0 || errno == ENOENT;
        }
    }
    return true;
}

bool proc_stat_mapping(uint32_t pid, const struct proc_mapping *mapping, struct stat *status,
                       struct statfs *system)
{
    AUTO_FREE char *link = proc_link_to_mapping(pid, mapping);

    if (stat(link, status) == 0)
        return statfs(link, system) == 0;
    return errno == EPERM && stat(mapping->path, status) == 0 && status->st_ino == mapping->inode &&
           status->st_dev == mapping->device && statfs(mapping->path, system) == 0;
}

/* File systems of memory are mounted under /dev too. */
bool proc_path_suggests_device(const char *path)
{
    return text_starts_with(path, "/dev/") && strcmp(path, "/dev/zero") != 0 &&
           !text_starts_with(path, "/dev/shm/") && !text_starts_with(path, "/dev/hugepages");
}

/* Without the right to look, names must do. */
bool proc_mapping_is_device(uint32_t pid, const struct proc_mapping *mapping)
{
    if (!proc_path_suggests_device(mapping->path))
        return false;

    struct statfs system;
    struct stat status;

    return !proc_stat_mapping(pid, mapping, &status, &system) || !S_ISREG(status.st_mode);
}

/* This link outlasts the file's name. */
static int open_if_program(uint32_t pid, const struct proc_mapping *mapping)
{
    AUTO_FREE char *link = string_format("/proc/%u/exe", pid);
    int cause = errno;
    struct stat status;

    if (stat(link, &status) == 0 && status.st_ino == mapping->inode &&
        status.st_dev == mapping->device)
        return file_open_own(link);
    errno = cause;
    return -1;
}

int proc_open_mapping(uint32_t pid, const struct proc_mapping *mapping,
                      const struct file_view *files)
{
    AUTO_FREE char *link = proc_link_to_mapping(pid, mapping);
    int descriptor = file_open_own(link);

    /* map_files takes a capability that reading the file does not. */
    if (descriptor < 0)
        descriptor = file_view_open_mapped(files, file_view_inner_path(files, mapping->path),
                                           mapping->device, mapping->inode);
    return descriptor < 0 ? open_if_program(pid, mapping) : descriptor;
}

char *proc_read_executable(uint32_t pid)
{
    AUTO_FREE char *link = string_format("/proc/%u/exe", pid);
    char target[PATH_MAX] = "";

    if (readlink(link, target, sizeof(target) - 1) < 0)
        return NULL;
    proc_strip_deleted_mark(target);
    return string_copy(target);
}

int proc_open_program(uint32_t pid, char **path)
{
    AUTO_FREE char *link = string_format("/proc/%u/exe", pid);

    *path = proc_read_executable(pid);
    return *path ? file_open_own(link) : -1;
}
