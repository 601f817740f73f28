/*
 * Serves the stops of a launched command. Why a thread has stopped is in the ring by then, so
 * reading the ring to its end does the work, and the thread can go on.
 */
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "capture/state.h"
#include "proc/procfs.h"

enum {
    STOPS_PER_TURN = 64,
    MAX_TURNS = 100,
    LAST_STOP_PATIENCE_MS = 3000,
};

static bool is_leader(uint32_t tid)
{
    return tgkill((pid_t)tid, (pid_t)tid, 0) == 0;
}

/* The loader's probe must be able to hold a program that inherited a full signal mask. */
static void keep_loader_holdable(struct process *process, const struct stop *stop)
{
    if (process->loading && stop->kind == STOP_EXEC) {
        process->hold_was_blocked = supervisor_allow_holds(stop->tid);
    } else if (process->hold_was_blocked && !process->loading) {
        supervisor_restore_mask(stop->tid);
        process->hold_was_blocked = false;
    }
}

/* An exec kills the other threads, and waits for them. */
static bool is_replacing_program(uint32_t pid)
{
    number_list tids = proc_list_numbers(pid, "task");
    bool found = false;

    VECTOR_FOR_EACH(tid, &tids)
        found |= tids.count > 1 &&
                 (proc_is_in_call(*tid, SYS_execve) || proc_is_in_call(*tid, SYS_execveat));
    vector_free(&tids);
    return found;
}

static struct process *process_of_thread(const struct capture *capture, uint32_t tid)
{
    struct process *process = lifecycle_find(capture, tid);
    struct proc_status status;

    return process || !proc_read_status(tid, &status) ? process
                                                      : lifecycle_find(capture, status.tgid);
}

static void serve_hold(struct capture *capture, uint32_t tid)
{
    struct process *process = process_of_thread(capture, tid);

    if (!process || !process->awaits_exec_scan || process->ending_call.header.tid != tid)
        return;
    if (!capture->stopped)
        scanning_before_exec(capture, process);
    /* The scan reads the ring, which can end the process. */
    process = process_of_thread(capture, tid);
    if (process)
        process->awaits_exec_scan = false;
}

/* The memory is still there at this stop, even after a fatal signal. */
static void serve_exit(struct capture *capture, uint32_t tid)
{
    unsigned shortages = shortage_count();
    struct process *process = process_of_thread(capture, tid);

    if (!process || !process->facts || process->scanned)
        return;
    /* Any other way to exit takes every thread along. */
    if (proc_is_in_call(tid, SYS_exit) && proc_find_thread(process->pid, tid)) {
        process->ended_tids[process->ended_threads++ % RECENTLY_ENDED_THREADS] = tid;
        if (tid == process->anchor)
            process_change_anchor(capture, process, true);
        return;
    }
    process_sample_resident(capture, process);
    if (capture->options.scans && !capture->stopped && !is_replacing_program(process->pid) &&
        shortage_count() == shortages)
        scanning_at_exit(capture, process);
}

static void announce(struct capture *capture, struct process *process)
{
    process_sample_resident(capture, process);
    capture->announced = true;
    capture->sink.ready(capture->sink.context);
    capture->ptracing = capture->options.keep_ptrace;
    process->space.shared->can_hold = capture->ptracing;
}

/*
 * LeakSanitizer ptraces its own process, so memtrace lets go before any of the program's code runs.
 */
static void yield_to_leak_checker(struct process *process)
{
    process->is_released = true;
    process->space.shared->can_hold = false;
    process_note_scan(process->facts, "it uses LeakSanitizer, which needs ptrace for its own scan");
}

/* Returns whether the thread is to stay ptraced. */
static bool serve(struct capture *capture, const struct stop *stop)
{
    if (stop->kind == STOP_PASSING)
        return true;
    records_drain(capture, true);
    if (stop->kind == STOP_EXIT) {
        serve_exit(capture, stop->tid);
        return true;
    }
    if (stop->kind == STOP_HOLD)
        serve_hold(capture, stop->tid);

    struct process *process = lifecycle_find(capture, stop->tid);
    if (!process)
        return !is_leader(stop->tid);
    if (!capture->ptracing)
        return true;
    keep_loader_holdable(process, stop);
    if (!process->space.shared || process->loading)
        return true;
    if (!capture->announced)
        announce(capture, process);
    if (capture->ptracing && process->checks_leaks)
        yield_to_leak_checker(process);
    return process_is_held(capture, process);
}

bool stops_serve(struct capture *capture)
{
    struct stop stop;

    for (int i = 0; i < STOPS_PER_TURN; i++) {
        if (capture->failed || !supervisor_next(&capture->supervisor, &stop))
            return false;

        bool keep = serve(capture, &stop);
        if (halting_takes(capture, &stop))
            return false;

        /* A command that cannot be probed must not run: it may not be safe to run twice. */
        if (capture->failed)
            kill((pid_t)capture->supervisor.launch->pid, SIGKILL);
        else if (keep)
            supervisor_resume(&stop);
        else
            supervisor_release(&stop);
    }
    return true;
}

void stops_serve_waiting(struct capture *capture)
{
    for (int turn = 0; turn < MAX_TURNS && capture_is_tracer(capture) && stops_serve(capture);
         turn++)
        continue;
}

void stops_serve_last(struct capture *capture)
{
    uint64_t end_ns = clock_now_ns() + LAST_STOP_PATIENCE_MS * MILLISECOND_NS;
    uint32_t tid;

    capture->programs->shared->is_leaving = true;
    atomic_thread_fence(memory_order_seq_cst);
    stops_serve_waiting(capture);
    while ((tid = programs_find_hold(capture->programs, SIGSTOP)) && !capture->failed &&
           clock_now_ns() < end_ns) {
        clock_sleep_ns(MILLISECOND_NS);
        stops_serve_waiting(capture);
    }

    struct process *process = tid && !capture->failed ? process_of_thread(capture, tid) : NULL;
    if (process && process->facts)
        vector_push(&process->facts->notes,
                    string_format("thread %u did not run in time to be let go, so the process may "
                                  "stop once more; if it does, resume it with `kill -CONT %u`",
                                  tid, process->pid));
}
