/* Reading /proc. Any thread's id works as `pid`. */
#pragma once

#include <stdint.h>
#include <sys/resource.h>

#include "arch/arch.h"
#include "base/file_view.h"
#include "base/vector.h"

/* In bytes. The first three are resident. */
struct proc_memory {
    uint64_t anonymous;
    uint64_t shared; /* of memfd and tmpfs files, of System V, or anonymous and shared */
    uint64_t files;
    uint64_t swapped;
    uint64_t huge; /* of hugetlbfs, which the kernel does not count as resident */
};

/* What only ending the process would free. Pages of files can be dropped at any time. */
static inline uint64_t proc_memory_data(const struct proc_memory *memory)
{
    return memory->anonymous + memory->shared + memory->swapped;
}

struct proc_status {
    char state;
    uint32_t tgid;
    uint32_t parent_pid;
    uint32_t tracer_pid;
    uint32_t inner_pid; /* the process's id in its own pid namespace */
    uint32_t inner_tid;
    uint32_t threads;
    uint32_t seccomp_mode;
    uint32_t seccomp_filters; /* how many it has */
    bool has_memory;
    bool has_shadow_stack;
    uint64_t blocked_signals; /* bit 0 is signal 1 */
    uint64_t caught_signals;
    uint64_t pending_signals; /* of the thread and of its process */
    uint64_t own_pending_signals;
    uint64_t capabilities;
    uint64_t sleeps;          /* how often it has given up its processor to wait */
    uint32_t descriptor_room; /* no descriptor is as high */
    struct proc_memory memory;
};

struct proc_call {
    long number;
    uint64_t arguments[ARCH_ARGUMENT_REGISTERS];
};

struct proc_resident {
    uint64_t bytes;
    uint64_t anonymous_bytes;
    uint64_t code_pages;
};

/* Opens /proc/PID/NAME. This and all below count a shortage of descriptors; see base/shortage.h. */
int proc_open(uint32_t pid, const char *name, int flags);
/* The content of /proc/PID/NAME with a NUL after it, or NULL. `size` may be NULL. */
char *proc_read(uint32_t pid, const char *name, size_t *size);

/* Stands in for process_vm_readv, on one range. */
ssize_t proc_read_memory(uint32_t pid, uint64_t address, void *buffer, size_t size);
bool proc_read_status(uint32_t pid, struct proc_status *status);
/* Each thread has filters of its own. This tells whether any thread has one. */
bool proc_has_seccomp_thread(uint32_t pid);
bool proc_has_pending_signal(uint32_t pid, int signal);
/* Of memtrace itself. */
bool proc_has_own_capability(unsigned capability);
char *proc_read_comm(uint32_t pid);
string_list proc_read_command(uint32_t pid);

/* By their places in /proc/PID/stat. */
enum proc_figure {
    PROC_FLAGS = 9,
    PROC_START_TIME = 22,
    PROC_BREAK_START = 47, /* where the heap of brk begins */
    PROC_WAIT_STATUS = 52, /* of a process that has ended and has not been reaped */
};

/* 0 if it is unknown. */
uint64_t proc_read_figure(uint32_t pid, enum proc_figure figure);
/* The soft limit, or RLIM_INFINITY. Unlike prlimit, this takes no capability. */
uint64_t proc_read_limit(uint32_t pid, int resource);
/* Of all its threads so far, or 0. This one takes only the id of a process. */
uint64_t proc_read_cpu_ns(uint32_t pid);
/* Zeros if unknown. */
struct proc_resident proc_read_resident(uint32_t pid);
struct proc_resident proc_parse_resident(const char *statm);

typedef VECTOR(uint32_t) number_list;

/* The entries of a folder such as "task" or "fd". */
number_list proc_list_numbers(uint32_t pid, const char *folder);
/* Returns -1 if the thread has no such descriptor, several, or too many others to look through. */
int proc_find_only_epoll(uint32_t tid);
number_list proc_list_processes(void);
number_list proc_list_children(uint32_t pid);
number_list proc_list_children_of_thread(uint32_t pid, uint32_t tid);

/* The pid that was given out last. While it stays, no process has started. */
uint32_t proc_last_pid(void);
/* The oldest thread that is not exiting, other than `except`; 0 if there is none. */
uint32_t proc_find_thread(uint32_t pid, uint32_t except);
/* False unless the thread waits, or has stopped, inside a system call. */
bool proc_read_call(uint32_t tid, struct proc_call *call);
/* Whether a stopped thread is inside this system call. */
bool proc_is_in_call(uint32_t tid, long number);
struct file_view *proc_read_file_view(uint32_t pid);
/* The type of the file system that the process has mounted from a device, to be freed, or NULL. */
char *proc_read_file_system(uint32_t pid, dev_t device);
/* /proc adds " (deleted)" to the path of a file that has none any more. */
void proc_strip_deleted_mark(char *path);

/* Whether an environment variable, given with its `=`, has these words in its value. */
bool proc_has_setting(uint32_t tid, const char *variable, const char *words);
