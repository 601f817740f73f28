#include "control/errand.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/clock.h"
#include "control/errand_steps.h"
#include "control/errand_thread.h"
#include "control/ptrace_advice.h"
#include "control/watchdog.h"
#include "proc/procfs.h"

enum {
    PATIENCE_MS = 700,
    HURRIED_PATIENCE_MS = 30,
    RETRY_MS = 2,
    POLL_NS = 100000,
};

/*
 * ptrace can detach only from a thread that has stopped, but when a tracer ends, the kernel lets go
 * of its threads as they are. So each try has a tracer thread of its own.
 */
struct
try {
    struct errand_steps steps;
    enum errand_outcome outcome;
    pid_t tracer_tid;
    struct error *error;
};

static enum errand_outcome explain_refusal(uint32_t tid, struct error *error)
{
    struct proc_status status;

    if (!proc_read_status(tid, &status) || !status.has_memory || status.tracer_pid)
        return ERRAND_TRY_AGAIN;
    error_set(error, "ptrace was refused (%s)",
              ptrace_advice(false, "run memtrace as root, or add CAP_SYS_PTRACE"));
    return ERRAND_FAILED;
}

static void *trace(void *argument)
{
    struct try *try = argument;
    uint32_t tid = try->steps.tid;

    try->tracer_tid = gettid();
    /* The target's thread must not wait while this one waits for its turn. */
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1});
    /* Without this option, a tracer's death in the stop at a system call would send SIGTRAP. */
    if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) != 0)
        try->outcome = explain_refusal(tid, try->error);
    else if (errand_thread_stop(tid))
        try->outcome = errand_steps_take(&try->steps, try->error);
    if (try->outcome == ERRAND_UNDER_WAY || try->outcome == ERRAND_DONE)
        ptrace(PTRACE_DETACH, tid, 0, 0);
    return NULL;
}

static enum errand_outcome try_thread(struct try *try)
{
    pthread_t tracer;

    if (pthread_create(&tracer, NULL, trace, try) != 0) {
        error_set(try->error, "memtrace could not start a thread");
        return ERRAND_FAILED;
    }
    pthread_join(tracer, NULL);
    /* The join returns a little before the kernel has let go. */
    while (tgkill(getpid(), try->tracer_tid, 0) == 0)
        clock_sleep_ns(POLL_NS);
    return try->outcome;
}

static bool run_unsupervised(const struct errand *errand, struct error *error)
{
    uint64_t end_ns =
        clock_now_ns() + (errand->is_hurried ? HURRIED_PATIENCE_MS : PATIENCE_MS) * MILLISECOND_NS;

    error_set(error, "none of its threads was at a point where it could be stopped without harm");
    for (unsigned number = 0; clock_now_ns() < end_ns && proc_find_thread(errand->pid, 0);
         number++) {
        struct try try = {.steps = {errand, .tid = errand_thread_choose(errand->pid, number)},
                          .outcome = ERRAND_TRY_AGAIN,
                          .error = error};
        enum errand_outcome outcome = try.steps.tid ? try_thread(&try) : ERRAND_TRY_AGAIN;

        if (outcome == ERRAND_UNDER_WAY)
            return errand_steps_await_end(&try.steps, error);
        if (outcome != ERRAND_TRY_AGAIN)
            return outcome == ERRAND_DONE;
        clock_sleep_ns(RETRY_MS * MILLISECOND_NS);
    }

    struct proc_status status;
    if (proc_read_status(proc_find_thread(errand->pid, 0), &status) && status.tracer_pid)
        error_set(error, "it is being ptraced by thread %u, as by a debugger", status.tracer_pid);
    return false;
}

/* A stop at an exec lies inside that call, whose end would overwrite a register. */
static bool leave_exec(uint32_t tid)
{
    siginfo_t details;

    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &details) != 0)
        return false;
    return details.si_code != (SIGTRAP | PTRACE_EVENT_EXEC << 8) ||
           (ptrace(PTRACE_SYSCALL, tid, 0, 0) == 0 &&
            errand_thread_await(tid).kind == ERRAND_LEAVES_CALL);
}

bool errand_run(const struct errand *errand, struct error *error)
{
    struct errand_steps steps = {errand, .tid = errand->stopped_tid, .stays_stopped = true};

    if (errand->stopped_tid) {
        error_set(error, "a signal came while the gate was being mapped");

        enum errand_outcome outcome =
            leave_exec(steps.tid) ? errand_steps_take(&steps, error) : ERRAND_FAILED;

        if (outcome == ERRAND_TRY_AGAIN)
            error->cause = EAGAIN;
        return outcome == ERRAND_DONE;
    }

    struct watchdog watchdog = watchdog_set();
    bool is_done = run_unsupervised(errand, error);
    watchdog_remove(&watchdog);
    return is_done;
}

uint32_t errand_stop_tracee(uint32_t pid)
{
    uint32_t tid = errand_thread_choose(pid, (unsigned)(clock_now_ns() / MILLISECOND_NS));

    return tid && errand_thread_stop(tid) && errand_thread_can_leave(tid) ? tid : 0;
}

void errand_files_close(errand_files *files)
{
    VECTOR_FOR_EACH(file, files)
        close(*file);
    vector_free(files);
}
