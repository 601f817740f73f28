#include "control/supervisor.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "control/ptrace_advice.h"
#include "proc/procfs.h"

enum {
    REAP_MS = 2,
    SYSTEM_CALL_MARK = 0x80,
};

bool supervisor_seize(struct supervisor *supervisor, struct error *error)
{
    const long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACECLONE |
                         PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACESYSGOOD;

    if (ptrace(PTRACE_SEIZE, supervisor->launch->pid, 0, options) == 0)
        return true;

    const char *cause = strerror(errno);
    struct proc_status status = {0};

    proc_read_status(supervisor->launch->pid, &status);
    return error_set(
        error, "cannot ptrace the command: %s; %s", cause,
        ptrace_advice(
            true,
            status.tracer_pid
                ? "run memtrace outside debuggers and strace, or start the command first and use -p"
                : "allow ptrace in the container's or the service's seccomp profile, or start the "
                  "command first and use -p with CAP_BPF and CAP_PERFMON"));
}

void supervisor_reap_threads(uint32_t pid)
{
    number_list tids = proc_list_numbers(pid, "task");
    struct proc_status status;
    siginfo_t end;

    /* Only zombies are asked: for a live tracee, waitid would take the report of its stop. */
    VECTOR_FOR_EACH(tid, &tids) {
        if (*tid != pid && proc_read_status(*tid, &status) && status.state == 'Z')
            waitid(P_PID, *tid, &end, WEXITED | WNOHANG | __WALL);
    }
    vector_free(&tids);
}

static void *reap_until_cleared(void *pid)
{
    for (uint32_t current; (current = *(_Atomic uint32_t *)pid);
         clock_sleep_ns(REAP_MS * MILLISECOND_NS))
        supervisor_reap_threads(current);
    return NULL;
}

/*
 * The threads that a seized thread starts are seized by the kernel. So once a round has found no
 * new thread, all of them are seized.
 */
bool supervisor_seize_running(uint32_t pid, struct error *error)
{
    const long options =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACESYSGOOD;
    _Atomic uint32_t reaped_pid = pid;
    pthread_t reaper;
    bool has_reaper = pthread_create(&reaper, NULL, reap_until_cleared, &reaped_pid) == 0;
    bool refused = !has_reaper;

    for (bool found = true; found && !refused;) {
        number_list tids = proc_list_numbers(pid, "task");

        found = false;
        VECTOR_FOR_EACH(tid, &tids) {
            struct proc_status status;

            if (ptrace(PTRACE_SEIZE, *tid, 0, options) == 0)
                found = true;
            else if (proc_read_status(*tid, &status) && status.has_memory)
                refused |= status.tracer_pid != (uint32_t)gettid();
        }
        vector_free(&tids);
    }
    reaped_pid = 0;
    if (has_reaper)
        pthread_join(reaper, NULL);
    return !refused || error_set(error, "--on-match stop needs ptrace, which was refused; %s",
                                 ptrace_advice(false, "detach any debugger from it"));
}

/*
 * The kernel sends the same signals for reasons of its own, but BPF has not noted those. Taking the
 * stop's report makes the thread forget the signal, even if memtrace dies before resuming it.
 */
static bool take_hold(struct holds *holds, uint32_t tid, int signal)
{
    siginfo_t details;

    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &details) != 0 || details.si_code != SI_KERNEL ||
        !holds->take(holds, tid, signal))
        return false;
    waitid(P_PID, tid, &details, WSTOPPED | WNOHANG | __WALL);
    return true;
}

static struct tracee_stop classify(struct holds *holds, uint32_t tid, int status)
{
    struct tracee_stop stop = {.kind = TRACEE_PASSING, .tid = tid};
    int signal = status & 0xff;
    unsigned long child;

    switch (status >> 8) {
    case 0:
        /* An errand has left it at a system call. */
        if (signal == (SIGTRAP | SYSTEM_CALL_MARK))
            break;
        if (take_hold(holds, tid, signal))
            stop.kind = TRACEE_HELD;
        else
            stop.signal = signal;
        break;
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        if (ptrace(PTRACE_GETEVENTMSG, tid, 0, &child) == 0)
            stop.child = (uint32_t)child;
        break;
    case PTRACE_EVENT_EXEC:
        stop.kind = TRACEE_EXEC;
        break;
    case PTRACE_EVENT_EXIT:
        stop.kind = TRACEE_EXIT;
        break;
    case PTRACE_EVENT_STOP:
        /* Also how the end of a job-control stop looks, which is harmless. */
        stop.kind = TRACEE_NEW_TASK;
        stop.job_control = signal != SIGTRAP;
        break;
    default:
        break;
    }
    return stop;
}

bool supervisor_next(struct supervisor *supervisor, struct tracee_stop *stop)
{
    const int options = WEXITED | WNOHANG | __WALL | __WNOTHREAD;
    struct launch *launch = supervisor->launch;
    siginfo_t change = {0};

    /* A stop that is only looked at keeps its signal, should memtrace die before resuming. */
    if (waitid(P_ALL, 0, &change, options | WSTOPPED | WNOWAIT) != 0 || !change.si_pid)
        return false;

    uint32_t tid = (uint32_t)change.si_pid;
    bool is_command = launch && tid == launch->pid;
    if (change.si_code != CLD_TRAPPED) {
        *stop = (struct tracee_stop){TRACEE_GONE, tid, .wait_status = launch_wait_status(&change)};
        if (waitid(P_PID, tid, &change, options) == 0 && is_command && !launch->reaped)
            launch_note_end(launch, &change);
        return true;
    }
    *stop = classify(supervisor->holds, tid, change.si_status);
    /* An exec can change the thread's id. It cannot be resumed until that report is taken. */
    if (stop->kind == TRACEE_EXEC)
        waitid(P_PID, tid, &change, WSTOPPED | WNOHANG | __WALL);
    if (is_command)
        launch->stopped = stop->job_control;
    return true;
}

/* A thread that has stopped already would stop once more. */
void supervisor_interrupt(uint32_t tid)
{
    siginfo_t details;

    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &details) != 0)
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
}

bool supervisor_is_leader(uint32_t tid)
{
    return tgkill((pid_t)tid, (pid_t)tid, 0) == 0 || errno == EPERM;
}

void supervisor_resume(const struct tracee_stop *stop)
{
    ptrace(stop->job_control ? PTRACE_LISTEN : PTRACE_CONT, stop->tid, 0, (long)stop->signal);
}

void supervisor_release(const struct tracee_stop *stop)
{
    ptrace(PTRACE_DETACH, stop->tid, 0, (long)stop->signal);
}

static bool find_stop(struct holds *holds, uint32_t tid, struct tracee_stop *stop)
{
    siginfo_t change = {0};

    if (waitid(P_PID, tid, &change, WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0 || !change.si_pid ||
        change.si_code != CLD_TRAPPED)
        return false;
    *stop = classify(holds, tid, change.si_status);
    return true;
}

void supervisor_catch_up(struct holds *holds, struct tracee_stop *stop)
{
    struct tracee_stop later;

    if (find_stop(holds, stop->tid, &later)) {
        stop->signal = later.signal;
        stop->job_control = later.job_control;
    }
}

void supervisor_resume_if_idle(struct holds *holds, uint32_t tid)
{
    struct tracee_stop stop;

    if (find_stop(holds, tid, &stop) && stop.kind != TRACEE_EXEC && stop.kind != TRACEE_EXIT &&
        !stop.child)
        supervisor_resume(&stop);
}

void supervisor_drop_hold(struct holds *holds, uint32_t tid)
{
    struct tracee_stop stop;

    if (!find_stop(holds, tid, &stop) || stop.kind != TRACEE_HELD)
        holds->take(holds, tid, 0);
}

static uint64_t bit_of(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* A change of the window's size is the one signal that a program cannot miss before it starts. */
bool supervisor_allow_holds(uint32_t tid)
{
    const uint64_t holding = bit_of(SIGURG) | bit_of(SIGWINCH) | bit_of(SIGCHLD);
    uint64_t mask = 0;

    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask) != 0 || (mask & holding) != holding)
        return false;
    mask &= ~bit_of(SIGWINCH);
    return ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask) == 0;
}

void supervisor_restore_mask(uint32_t tid)
{
    uint64_t mask = 0;

    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask) != 0)
        return;
    mask |= bit_of(SIGWINCH);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask);
}
