#include "source/bare/watched.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/system_calls.h"
#include "base/clock.h"
#include "proc/procfs.h"

enum {
    PARENT_PATIENCE_MS = 200
};

struct watched_process {
    uint64_t pid;
    int memory; /* its /proc/PID/mem, which stays with one program */
    int handle; /* its pidfd */
    uint64_t start_time;
    bool is_ptraced;
    number_list children; /* as of the last look */
};

static int open_memory(uint32_t pid)
{
    return proc_open(proc_find_thread(pid, 0) ?: pid, "mem", O_RDONLY);
}

bool watched_add(struct watched *watched, uint32_t pid)
{
    watched_remove(watched, pid);
    *word_map_obtain(&watched->processes, pid) = (struct watched_process){
        pid, open_memory(pid), (int)syscall(SYS_pidfd_open, pid, 0),
        proc_read_figure(pid, PROC_START_TIME), .children = proc_list_children(pid)};
    return true;
}

static void forget(struct watched_process *process)
{
    cleanup_descriptor(&process->memory);
    cleanup_descriptor(&process->handle);
    vector_free(&process->children);
}

void watched_remove(struct watched *watched, uint32_t pid)
{
    struct watched_process *process = word_map_find(&watched->processes, pid);

    if (!process)
        return;
    forget(process);
    word_map_remove(&watched->processes, process);
}

bool watched_has(const struct watched *watched, uint32_t pid)
{
    return pid && word_map_find(&watched->processes, pid);
}

static void report(struct watched *watched, enum life_change change, struct lifecycle_event event)
{
    event.time_ns = clock_now_ns();
    event.gate_order = GATE_ORDER_NOW;
    vector_push(&watched->reports, (struct life_report){change, event, proc_read_comm(event.pid)});
}

static void report_exec(struct watched *watched, struct watched_process *process)
{
    uint32_t pid = (uint32_t)process->pid;

    cleanup_descriptor(&process->memory);
    process->memory = open_memory(pid);
    report(watched, LIFE_EXECED, (struct lifecycle_event){pid, .tid = pid});
}

static void report_exit(struct watched *watched, uint32_t pid, int wait_status, bool is_known)
{
    watched_remove(watched, pid);
    report(
        watched, LIFE_EXITED,
        (struct lifecycle_event){pid, pid, .wait_status = wait_status, .lacks_status = !is_known});
}

static bool call_shares_memory(uint32_t tid, const struct proc_call *call)
{
    uint64_t flags = 0;

    if (call->number == SYS_clone3)
        proc_read_memory(tid, call->arguments[0], &flags, sizeof(flags));
    else if (call->number == SYS_clone)
        flags = call->arguments[0];
    return (flags & CLONE_VM) || call->number == ARCH_VFORK_CALL;
}

/* A process that is not dumpable does. Its child's memory is then out of reach as well. */
static bool hides_calls(uint32_t tid)
{
    AUTO_FREE char *text = proc_read(tid, "syscall", NULL);

    return !text || !*text;
}

/*
 * Both the parent and its new child are still in the call, and have its arguments. But not every
 * processor's kernel shows a stopped child's, and a container may forbid kcmp. The parent is then
 * on its way to a stop of its own. In doubt, the child's memory is left alone.
 */
static bool shares_memory(const struct lifecycle_event *fork, uint32_t stopped_tid)
{
    const uint64_t end_ns = clock_now_ns() + PARENT_PATIENCE_MS * MILLISECOND_NS;
    struct proc_call call;

    if (proc_read_call(stopped_tid, &call))
        return call_shares_memory(stopped_tid, &call);
    if (hides_calls(stopped_tid))
        return false;

    long order = syscall(SYS_kcmp, fork->pid, fork->tid ?: fork->parent_pid, KCMP_VM, 0, 0);
    while (order < 0 && fork->tid && clock_now_ns() < end_ns) {
        if (proc_read_call(fork->tid, &call))
            return call_shares_memory(fork->tid, &call);
        clock_sleep_ns(MILLISECOND_NS / 10);
    }
    return order <= 0;
}

static void report_fork(struct watched *watched, struct lifecycle_event fork, uint32_t stopped_tid)
{
    fork.shares_memory = shares_memory(&fork, stopped_tid);
    if (!fork.shares_memory && !watched->follows)
        return;
    watched_add(watched, fork.pid);
    word_map_find(&watched->processes, fork.pid)->is_ptraced = true;
    report(watched, LIFE_FORKED, fork);
}

static uint32_t find_forking_thread(uint32_t parent_pid, uint32_t child)
{
    number_list tids = proc_list_numbers(parent_pid, "task");
    uint32_t found = tids.count == 1 ? tids.items[0] : 0;

    for (size_t i = 0; !found && i < tids.count; i++) {
        number_list children = proc_list_children_of_thread(parent_pid, tids.items[i]);

        VECTOR_FOR_EACH(each, &children)
            found = *each == child ? tids.items[i] : found;
        vector_free(&children);
    }
    vector_free(&tids);
    return found;
}

/* A parent and its child stop in either order, and the first stop makes the report. */
static void note_child(struct watched *watched, const struct tracee_stop *stop)
{
    uint32_t child = stop->child ?: stop->tid;
    uint64_t *early = word_map_find(&watched->early_children, child);
    struct proc_status status;
    struct proc_status parent;

    if (early && stop->child)
        word_map_remove(&watched->early_children, early);
    if (early || watched_has(watched, child) || !supervisor_is_leader(child) ||
        !proc_read_status(child, &status) || !status.has_memory)
        return;

    uint32_t parent_pid =
        stop->child && proc_read_status(stop->tid, &parent) ? parent.tgid : status.parent_pid;
    if (!watched_has(watched, parent_pid))
        return;
    if (!stop->child)
        word_map_obtain(&watched->early_children, child);
    report_fork(watched,
                (struct lifecycle_event){
                    child, stop->child ? stop->tid : find_forking_thread(parent_pid, child),
                    .parent_pid = parent_pid},
                stop->tid);
}

void watched_note_stop(struct watched *watched, const struct tracee_stop *stop)
{
    struct watched_process *process = word_map_find(&watched->processes, stop->tid);

    if (process)
        process->is_ptraced = true;
    if (process && stop->kind == TRACEE_EXEC)
        report_exec(watched, process);
    else if (process && stop->kind == TRACEE_GONE)
        report_exit(watched, stop->tid, stop->wait_status, true);
    else if (stop->child || stop->kind == TRACEE_NEW_TASK)
        note_child(watched, stop);
}

/* Its parent's thread waits in the call until the child has a program of its own. */
static bool is_borrowing(uint32_t pid, uint32_t child)
{
    uint32_t tid = find_forking_thread(pid, child);
    struct proc_status status;
    struct proc_call call;

    return proc_read_status(tid, &status) && status.state == 'D' && proc_read_call(tid, &call) &&
           call_shares_memory(tid, &call);
}

static void find_children(struct watched *watched, uint32_t pid)
{
    number_list present = proc_list_children(pid);
    number_list known = word_map_find(&watched->processes, pid)->children;
    word_set old = {0};
    number_list kept = {0};

    VECTOR_FOR_EACH(child, &known)
        word_map_obtain(&old, *child);
    VECTOR_FOR_EACH(child, &present) {
        bool is_new = !word_map_find(&old, *child) && !watched_has(watched, *child) &&
                      proc_find_thread(*child, 0);

        if (is_new && is_borrowing(pid, *child))
            continue;
        vector_push(&kept, *child);
        if (is_new) {
            watched_add(watched, *child);
            vector_free(&word_map_find(&watched->processes, *child)->children);
            report(watched, LIFE_FORKED,
                   (struct lifecycle_event){*child, .parent_pid = pid, .is_late = true});
        }
    }
    word_map_find(&watched->processes, pid)->children = kept;
    word_map_free(&old);
    vector_free(&known);
    vector_free(&present);
}

/* Linux 6.15 keeps the status for a pidfd, even after the parent has taken it. */
static bool read_kept_status(const struct watched_process *process, int *wait_status)
{
    enum {
        INFO_EXIT = 1 << 3
    };
    struct {
        uint64_t mask;
        uint32_t others[13];
        int32_t wait_status;
    } info = {INFO_EXIT, .wait_status = 0};

    if (ioctl(process->handle, _IOWR(0xff, 11, info), &info) != 0 || !(info.mask & INFO_EXIT))
        return false;
    *wait_status = info.wait_status;
    return true;
}

/* No memory lies at address 0, so a read there fails, unless the program is gone. */
static void poll_process(struct watched *watched, uint32_t pid)
{
    struct watched_process *process = word_map_find(&watched->processes, pid);
    struct proc_status status = {0};
    bool is_there = proc_read_status(pid, &status) &&
                    proc_read_figure(pid, PROC_START_TIME) == process->start_time;

    process->is_ptraced = is_there && status.tracer_pid == (uint32_t)gettid();
    if (process->is_ptraced)
        return;
    if (!is_there || (status.state == 'Z' && status.threads <= 1)) {
        int wait_status = (int)proc_read_figure(pid, PROC_WAIT_STATUS);
        bool is_known =
            (is_there && proc_read_status(pid, &status)) || read_kept_status(process, &wait_status);

        report_exit(watched, pid, wait_status, is_known);
    } else if (pread(process->memory, &(char){0}, 1, 0) == 0) {
        if (proc_find_thread(pid, 0))
            report_exec(watched, process);
    } else if (watched->follows) {
        find_children(watched, pid);
    }
}

void watched_poll(struct watched *watched)
{
    number_list pids = {0};

    WORD_MAP_FOR_EACH(process, &watched->processes)
        vector_push(&pids, (uint32_t)process->pid);
    VECTOR_FOR_EACH(pid, &pids)
        poll_process(watched, *pid);
    vector_free(&pids);
}

void watched_free(struct watched *watched)
{
    WORD_MAP_FOR_EACH(process, &watched->processes)
        forget(process);
    VECTOR_FOR_EACH(each, &watched->reports)
        free(each->comm);
    word_map_free(&watched->processes);
    word_map_free(&watched->early_children);
    vector_free(&watched->reports);
}
