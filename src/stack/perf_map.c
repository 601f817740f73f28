#include "stack/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/text.h"
#include "proc/procfs.h"

enum {
    PIECE_BYTES = 64 << 10,
    MEMORY_PER_BYTE = 4,
    CLOCK_SLACK_MS = 10,   /* a file's time can be a tick behind */
    REST_PER_READING = 10, /* after a new version, as a multiple of the time that it took */
};

static bool belongs_to_process(const struct perf_map *map, uid_t owner)
{
    if (owner == map->files->uid)
        return true;

    /* It may have given up its privileges since. */
    const struct file_view *present = proc_read_file_view(map->pid);
    bool is_same = present && present->uid == owner;

    file_view_drop(present);
    return is_same;
}

static void close_file(struct perf_map *map)
{
    if (map->is_open)
        close(map->descriptor);
    map->is_open = false;
}

/* Returns whether there is a file now. A link could lead to the map of another process. */
static bool open_file(struct perf_map *map)
{
    AUTO_FREE char *path = string_format(PERF_MAP_PATH, map->inner_pid);
    int descriptor = file_view_open(map->files, path, UINT64_MAX);
    enum perf_map_state failure = descriptor >= 0                       ? PERF_MAP_FOREIGN
                                  : errno == ENOENT || errno == ENOTDIR ? PERF_MAP_ABSENT
                                                                        : PERF_MAP_UNREADABLE;
    AUTO_FREE char *found = descriptor < 0 ? NULL : file_view_path_of(map->files, descriptor);
    struct stat status;

    if (!found || strcmp(path_basename(found), path_basename(path)) != 0 ||
        fstat(descriptor, &status) != 0 || status.st_nlink > 1 ||
        !belongs_to_process(map, status.st_uid)) {
        cleanup_descriptor(&descriptor);
        if (map->state < PERF_MAP_READ)
            map->state = failure;
        return false;
    }
    close_file(map);
    map->descriptor = descriptor;
    map->is_open = true;
    return true;
}

/* Returns what follows the number and the blanks after it, or NULL. */
static char *read_hex(char *text, uint64_t *number)
{
    char *end;

    if (!text || !isxdigit((unsigned char)*text))
        return NULL;
    *number = strtoull(text, &end, 16);
    return isblank((unsigned char)*end) ? end + strspn(end, " \t") : NULL;
}

/* Returns false at a limit. A line that makes no sense is skipped. */
static bool take_line(struct perf_map *map, char *line)
{
    uint64_t start = 0;
    uint64_t size = 0;
    char *name = read_hex(read_hex(line, &start), &size);

    if (++map->lines > PERF_MAP_MAX_LINES)
        return false;
    if (!name || !*name || !size || (start | size) >> ARCH_ADDRESS_BITS)
        return true;
    return code_labels_add(&map->labels, (struct span){start, start + size}, name);
}

/* Returns how many bytes it has used. A line without its end is still being written. */
static size_t take_lines(struct perf_map *map, char *piece, size_t size)
{
    char *line = piece;

    for (char *end; (end = memchr(line, '\n', (size_t)(piece + size - line))); line = end + 1) {
        bool is_long = map->is_in_long_line || end - line > PERF_MAP_MAX_LINE_BYTES;

        *end = '\0';
        map->has_long_lines |= is_long;
        map->is_in_long_line = false;
        if (!is_long && !take_line(map, line)) {
            map->state = PERF_MAP_AT_LIMIT;
            break;
        }
    }
    if (line > piece || size <= PERF_MAP_MAX_LINE_BYTES)
        return (size_t)(line - piece);
    map->is_in_long_line = true;
    return size;
}

static void read_tail(const struct perf_map *map, char tail[PERF_MAP_TAIL_BYTES])
{
    size_t size = MIN(map->offset, (uint64_t)PERF_MAP_TAIL_BYTES);

    if (pread(map->descriptor, tail, size, (off_t)(map->offset - size)) != (ssize_t)size)
        size = 0;
    memset(tail + size, 0, PERF_MAP_TAIL_BYTES - size);
}

static void read_on(struct perf_map *map)
{
    AUTO_FREE char *piece = memory_resize(NULL, PIECE_BYTES, 1);

    for (size_t used = 1;
         used && map->state != PERF_MAP_AT_LIMIT && map->offset < (uint64_t)map->status.st_size;
         map->offset += used) {
        if (map->offset >= PERF_MAP_MAX_BYTES ||
            !budget_has_room((uint64_t)MEMORY_PER_BYTE * PIECE_BYTES + map->labels.texts.count)) {
            map->state = PERF_MAP_AT_LIMIT;
            break;
        }

        ssize_t size = pread(map->descriptor, piece, PIECE_BYTES, (off_t)map->offset);

        map->state = PERF_MAP_READ;
        used = size > 0 ? take_lines(map, piece, (size_t)size) : 0;
    }
    read_tail(map, map->tail);
}

/* For a file that has changed. */
static bool is_new_version(const struct perf_map *map, const struct stat *now)
{
    char tail[PERF_MAP_TAIL_BYTES];

    read_tail(map, tail);
    return now->st_ino != map->status.st_ino || now->st_size < map->status.st_size ||
           memcmp(tail, map->tail, sizeof(tail)) != 0;
}

/* A process that writes a large map over and over must not keep memtrace busy. */
static void read_anew(struct perf_map *map, const struct stat *now)
{
    uint64_t start_ns = clock_now_ns();

    if (map->offset) {
        code_labels_free(&map->labels);
        map->rewrites++;
    }
    map->offset = map->lines = 0;
    map->is_in_long_line = false;
    map->state = PERF_MAP_READ;
    map->status = (struct stat){0};
    if (start_ns < map->next_rewrite_ns)
        return;
    map->status = *now;
    read_on(map);
    if (map->offset > PERF_MAP_MAX_BYTES / 16)
        map->next_rewrite_ns = start_ns + (clock_now_ns() - start_ns) * REST_PER_READING;
}

void perf_map_refresh(struct perf_map *map)
{
    struct stat now = {0};

    if (!map->inner_pid)
        return;
    if (map->is_open)
        fstat(map->descriptor, &now);
    if (!now.st_nlink && open_file(map))
        fstat(map->descriptor, &now);
    if (!map->is_open || (now.st_ino == map->status.st_ino && now.st_size == map->status.st_size &&
                          clock_ns_of(now.st_mtim) == clock_ns_of(map->status.st_mtim)))
        return;
    if (is_new_version(map, &now) ||
        (now.st_size == map->status.st_size && map->state == PERF_MAP_READ)) {
        read_anew(map, &now);
    } else {
        map->status = now;
        read_on(map);
    }
}

static bool is_older_than_process(const struct perf_map *map)
{
    struct timespec wall;
    struct timespec since_boot;
    uint64_t tick_ns = SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK);

    clock_gettime(CLOCK_REALTIME, &wall);
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    return clock_ns_of(map->status.st_mtim) + CLOCK_SLACK_MS * MILLISECOND_NS <
           clock_ns_of(wall) - clock_ns_of(since_boot) +
               proc_read_figure(map->pid, PROC_START_TIME) * tick_ns;
}

void perf_map_begin(struct perf_map *map, uint32_t pid, const struct file_view *files, bool is_new)
{
    struct proc_status status;

    if (!files || !proc_read_status(pid, &status))
        return;
    map->files = files;
    map->pid = pid;
    map->inner_pid = status.inner_pid;
    if (!open_file(map) || fstat(map->descriptor, &map->status) != 0)
        return;
    map->state = PERF_MAP_READ;
    /* The process may append to what is stale, so that part is passed over. */
    if (is_new || is_older_than_process(map)) {
        map->state = PERF_MAP_STALE;
        map->offset = (uint64_t)map->status.st_size;
    }
    read_on(map);
}

void perf_map_free(struct perf_map *map)
{
    close_file(map);
    code_labels_free(&map->labels);
}
