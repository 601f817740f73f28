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

static uint64_t status_size(const char *status, const char *name)
{
    return strtoull(status_field(status, name), NULL, 10) * 1024;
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
        .own_pending_signals = strtoull(status_field(text, "SigPnd"), NULL, 16),
        .has_memory = *status_field(text, "VmSize") != '\0',
        .capabilities = strtoull(status_field(text, "CapEff"), NULL, 16),
        .sleeps = strtoull(status_field(text, "voluntary_ctxt_switches"), NULL, 10),
        .descriptor_room = status_number(text, "FDSize"),
        .memory = {status_size(text, "RssAnon"), status_size(text, "RssShmem"),
                   status_size(text, "RssFile"), status_size(text, "VmSwap"),
                   status_size(text, "HugetlbPages")},
    };
    return true;
}

bool proc_has_pending_signal(uint32_t pid, int signal)
{
    struct proc_status status;

    return proc_read_status(pid, &status) && (status.pending_signals >> (signal - 1) & 1);
}

bool proc_has_own_capability(unsigned capability)
{
    struct proc_status status;

    return proc_read_status((uint32_t)getpid(), &status) && (status.capabilities >> capability & 1);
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

/* After the heading, the lines are in the order of the resources' numbers. */
uint64_t proc_read_limit(uint32_t pid, int resource)
{
    AUTO_FREE char *text = proc_read(pid, "limits", NULL);
    const char *soft = text ? strstr(text, "Soft Limit") : NULL;
    const char *line = soft;

    for (int i = 0; line && i <= resource; i++)
        line = strchr(line + 1, '\n');
    if (!line || strlen(line) <= (size_t)(soft - text) + 1)
        return RLIM_INFINITY;

    const char *number = line + 1 + (soft - text);
    return *number == 'u' ? RLIM_INFINITY : strtoull(number, NULL, 10);
}

uint64_t proc_read_cpu_ns(uint32_t pid)
{
    struct timespec time;
    clockid_t clock;

    return clock_getcpuclockid((pid_t)pid, &clock) == 0 && clock_gettime(clock, &time) == 0
               ? clock_ns_of(time)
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

bool proc_has_seccomp_thread(uint32_t pid)
{
    number_list tids = proc_list_numbers(pid, "task");
    struct proc_status status;
    bool found = false;

    VECTOR_FOR_EACH(tid, &tids)
        found = found || (proc_read_status(*tid, &status) && status.seccomp_mode);
    vector_free(&tids);
    return found;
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

int proc_find_only_epoll(uint32_t tid)
{
    enum {
        MAX_DESCRIPTORS = 1 << 14
    };
    number_list descriptors = proc_list_numbers(tid, "fd");
    AUTO_CLOSE int folder = proc_open(tid, "fd", O_PATH | O_DIRECTORY);
    int found = -1;
    size_t count = 0;

    for (size_t i = 0; descriptors.count <= MAX_DESCRIPTORS && i < descriptors.count; i++) {
        AUTO_FREE char *name = string_format("%u", descriptors.items[i]);
        char target[32] = {0};

        if (readlinkat(folder, name, target, sizeof(target) - 1) > 0 &&
            strcmp(target, "anon_inode:[eventpoll]") == 0) {
            found = (int)descriptors.items[i];
            count++;
        }
    }
    vector_free(&descriptors);
    return count == 1 ? found : -1;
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

void proc_strip_deleted_mark(char *path)
{
    static const char mark[] = " (deleted)";

    if (text_ends_with(path, mark))
        path[strlen(path) - strlen(mark)] = '\0';
}

/* A line has the device as its third field, and the type after a dash. */
char *proc_read_file_system(uint32_t pid, dev_t device)
{
    AUTO_FREE char *mounts = proc_read(pid, "mountinfo", NULL);
    AUTO_FREE char *number = string_format(" %u:%u ", major(device), minor(device));
    const char *line = mounts ? strstr(mounts, number) : NULL;
    const char *type = line ? strstr(line, " - ") : NULL;

    return type ? string_format("%.*s", (int)strcspn(type + 3, " "), type + 3) : NULL;
}

bool proc_has_setting(uint32_t tid, const char *variable, const char *words)
{
    size_t size = 0;
    AUTO_FREE char *variables = proc_read(tid, "environ", &size);

    for (size_t at = 0; at < size; at += strlen(variables + at) + 1) {
        if (text_starts_with(variables + at, variable))
            return strstr(variables + at, words) != NULL;
    }
    return false;
}
