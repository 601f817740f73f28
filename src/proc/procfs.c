#include "proc/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "arch/threads.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "base/text.h"

enum {
    READ_SIZE = 4096,
    MAX_COMMAND_BYTES = 16384,
};

int proc_open(uint32_t pid, const char *name, int flags)
{
    AUTO_FREE char *path = string_format("/proc/%u/%s", pid, name);

    return shortage_check(open(path, flags | O_CLOEXEC));
}

char *proc_read(uint32_t pid, const char *name, size_t *size)
{
    AUTO_CLOSE int descriptor = proc_open(pid, name, O_RDONLY);
    VECTOR(char) text = {0};
    ssize_t length;

    if (descriptor < 0)
        return NULL;
    do {
        vector_reserve(&text, text.count + READ_SIZE + 1);
        length = read(descriptor, text.items + text.count, text.capacity - text.count - 1);
        text.count += length > 0 ? (size_t)length : 0;
    } while (length > 0);
    if (length < 0) {
        vector_free(&text);
        return NULL;
    }
    text.items[text.count] = '\0';
    if (size)
        *size = text.count;
    return text.items;
}

ssize_t proc_read_memory(uint32_t pid, uint64_t address, void *buffer, size_t size)
{
    return process_vm_readv((pid_t)pid, &(struct iovec){buffer, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0);
}

/* The kernel escapes newlines in the name, the only field that a process chooses. */
static const char *status_field(const char *status, const char *name)
{
    AUTO_FREE char *label = string_format("\n%s:\t", name);
    const char *found = strstr(status, label);

    return found ? found + strlen(label) : "";
}

static uint32_t status_number(const char *status, const char *name)
{
    return (uint32_t)strtoul(status_field(status, name), NULL, 10);
}

static uint32_t status_last_number(const char *status, const char *name)
{
    char *rest = (char *)status_field(status, name);
    uint32_t number = (uint32_t)strtoul(rest, &rest, 10);

    while (*rest == '\t')
        number = (uint32_t)strtoul(rest + 1, &rest, 10);
    return number;
}

bool proc_read_status(uint32_t pid, struct proc_status *status)
{
    AUTO_FREE char *text = proc_read(pid, "status", NULL);

    if (!text || !*text)
        return false;
    *status = (struct proc_status){
        .state = *status_field(text, "State"),
        .tgid = status_number(text, "Tgid"),
        .parent_pid = status_number(text, "PPid"),
        .tracer_pid = status_number(text, "TracerPid"),
        .inner_pid = status_last_number(text, "NStgid"),
        .inner_tid = status_last_number(text, "NSpid"),
        .seccomp_filters = status_number(text, "Seccomp_filters"),
        .threads = status_number(text, "Threads"),
        .seccomp_mode = status_number(text, "Seccomp"),
        .has_shadow_stack = arch_shows_shadow_stack(text),
        .blocked_signals = strtoull(status_field(text, "SigBlk"), NULL, 16),
        .caught_signals = strtoull(status_field(text, "SigCgt"), NULL, 16),
        .pending_signals = strtoull(status_field(text, "SigPnd"), NULL, 16) |
                           strtoull(status_field(text, "ShdPnd"), NULL, 16),
        .has_memory = *status_field(text, "VmSize") != '\0',
        .capabilities = strtoull(status_field(text, "CapEff"), NULL, 16),
        .data_bytes = ((uint64_t)status_number(text, "RssAnon") + status_number(text, "RssShmem") +
                       status_number(text, "VmSwap")) *
                      1024,
    };
    return true;
}

static void strip_deleted_mark(char *path)
{
    static const char mark[] = " (deleted)";

    if (text_ends_with(path, mark))
        path[strlen(path) - strlen(mark)] = '\0';
}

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
    strip_deleted_mark(line);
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

/* File systems of memory are mounted under /dev too. Without the right to look, names must do. */
bool proc_mapping_is_device(uint32_t pid, const struct proc_mapping *mapping)
{
    if (!text_starts_with(mapping->path, "/dev/") || strcmp(mapping->path, "/dev/zero") == 0 ||
        text_starts_with(mapping->path, "/dev/shm/") ||
        text_starts_with(mapping->path, "/dev/hugepages"))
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

    if (stat(link, &status) == 0 && status.st_ino == mapping->inode && status.st_dev == mapping->device)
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

int proc_open_program(uint32_t pid, char **path)
{
    AUTO_FREE char *link = string_format("/proc/%u/exe", pid);
    char target[PATH_MAX] = "";

    *path = NULL;
    if (readlink(link, target, sizeof(target) - 1) < 0)
        return -1;
    strip_deleted_mark(target);
    *path = string_copy(target);
    return file_open_own(link);
}

char *proc_read_comm(uint32_t pid)
{
    size_t size;
    char *comm = proc_read(pid, "comm", &size);

    if (comm && size)
        comm[size - 1] = '\0';
    return comm;
}

string_list proc_read_command(uint32_t pid)
{
    size_t size = 0;
    AUTO_FREE char *text = proc_read(pid, "cmdline", &size);
    string_list command = {0};

    /* A process that sets its title pads it with NULs. */
    while (size > 2 && !text[size - 1] && !text[size - 2] && !text[size - 3])
        size--;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
        if (at + strlen(text + at) > MAX_COMMAND_BYTES) {
            /* The argument before may have ended right at the limit, and its NUL past it. */
            int room = MAX(MAX_COMMAND_BYTES - (int)at, 0);

            vector_push(&command, string_format("%.*s...", room, text + at));
            break;
        }
        vector_push(&command, string_copy(text + at));
    }
    return command;
}

/* The second field is the name, which may have spaces and brackets. */
uint64_t proc_read_figure(uint32_t pid, enum proc_figure figure)
{
    AUTO_FREE char *text = proc_read(pid, "stat", NULL);
    const char *field = text ? strrchr(text, ')') : NULL;

    for (unsigned number = 2; field && number < figure; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

uint64_t proc_read_cpu_ns(uint32_t pid)
{
    struct timespec time;
    clockid_t clock;

    return clock_getcpuclockid((pid_t)pid, &clock) == 0 && clock_gettime(clock, &time) == 0
               ? (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec
               : 0;
}

/* The text begins with four counts of pages: mapped, resident, shared and code. */
struct proc_resident proc_parse_resident(const char *statm)
{
    const char *second = statm ? strchr(statm, ' ') : NULL;
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    char *field;

    if (!second)
        return (struct proc_resident){0};

    uint64_t resident = strtoull(second, &field, 10);
    uint64_t shared = strtoull(field, &field, 10);

    return (struct proc_resident){resident * page_size, (resident - shared) * page_size,
                                  strtoull(field, NULL, 10)};
}

struct proc_resident proc_read_resident(uint32_t pid)
{
    AUTO_FREE char *text = proc_read(pid, "statm", NULL);

    return proc_parse_resident(text);
}

static number_list list_numbers(const char *path)
{
    DIR *entries = opendir(path);
    number_list numbers = {0};

    shortage_check(entries ? 0 : -1);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            vector_push(&numbers, (uint32_t)strtoul(entry->d_name, NULL, 10));
    }
    if (entries)
        closedir(entries);
    return numbers;
}

number_list proc_list_numbers(uint32_t pid, const char *folder)
{
    AUTO_FREE char *path = string_format("/proc/%u/%s", pid, folder);

    return list_numbers(path);
}

number_list proc_list_processes(void)
{
    return list_numbers("/proc");
}

number_list proc_list_children_of_thread(uint32_t pid, uint32_t tid)
{
    AUTO_FREE char *name = string_format("task/%u/children", tid);
    AUTO_FREE char *text = proc_read(pid, name, NULL);
    number_list children = {0};

    for (char *next = text; next && *next >= '0' && *next <= '9'; next += *next == ' ')
        vector_push(&children, (uint32_t)strtoul(next, &next, 10));
    return children;
}

number_list proc_list_children(uint32_t pid)
{
    number_list tids = proc_list_numbers(pid, "task");
    number_list children = {0};

    VECTOR_FOR_EACH(tid, &tids) {
        number_list more = proc_list_children_of_thread(pid, *tid);

        vector_append(&children, more.items, more.count);
        vector_free(&more);
    }
    vector_free(&tids);
    return children;
}

uint32_t proc_last_pid(void)
{
    AUTO_CLOSE int file = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    char text[128] = "";
    const char *last = read(file, text, sizeof(text) - 1) > 0 ? strrchr(text, ' ') : NULL;

    return last ? (uint32_t)strtoul(last, NULL, 10) : 0;
}

uint32_t proc_find_thread(uint32_t pid, uint32_t except)
{
    number_list tids = proc_list_numbers(pid, "task");
    struct proc_status status;
    uint32_t found = 0;

    VECTOR_FOR_EACH(tid, &tids) {
        if (!found && *tid != except && proc_read_status(*tid, &status) && status.has_memory)
            found = *tid;
    }
    vector_free(&tids);
    return found;
}

/* In place of the number, the file has "running", or -1 outside a call. */
bool proc_read_call(uint32_t tid, struct proc_call *call)
{
    AUTO_FREE char *text = proc_read(tid, "syscall", NULL);
    char *rest;

    if (!text || *text < '0' || *text > '9')
        return false;
    call->number = strtol(text, &rest, 10);
    for (size_t i = 0; i < ARRAY_LENGTH(call->arguments); i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    return true;
}

bool proc_is_in_call(uint32_t tid, long number)
{
    struct proc_call call;

    return proc_read_call(tid, &call) && call.number == number;
}

struct file_view *proc_read_file_view(uint32_t pid)
{
    AUTO_FREE char *status = proc_read(pid, "status", NULL);
    int root = status && *status ? proc_open(pid, "root", O_PATH | O_DIRECTORY) : -1;

    if (root < 0)
        return NULL;

    /* The real ids: a set-uid program's user cannot read what the program can. */
    struct file_view *view = memory_zeroed(1, sizeof(*view));
    view->root = root;
    view->uid = status_number(status, "Uid");
    view->gid = status_number(status, "Gid");
    for (char *next = (char *)status_field(status, "Groups"); *next >= '0' && *next <= '9';) {
        vector_push(&view->groups, (gid_t)strtoul(next, &next, 10));
        next += *next == ' ';
    }
    return view;
}
