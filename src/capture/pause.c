#include "capture/pause.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/word_map.h"
#include "capture/procfs.h"

enum {
    POLL_NS = 50000
};

static bool is_gone(uint32_t tid)
{
    struct proc_status status;

    return !proc_read_status(tid, &status) || !status.has_memory;
}

static void interrupt(struct pause *pause, uint32_t tid, bool ptraced)
{
    struct paused_thread thread = {.tid = tid};

    if (ptraced)
        paused_thread_read_registers(&thread);
    else
        thread.seized = ptrace(PTRACE_SEIZE, tid, 0, 0) == 0;
    if (!ptraced && !thread.seized) {
        int cause = errno;

        thread.gone = is_gone(tid);
        pause->refusal = thread.gone ? pause->refusal : cause;
    } else if (!thread.stopped) {
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    }
    vector_push(&pause->threads, thread);
}

static bool have_all_stopped(struct pause *pause)
{
    bool all = true;

    VECTOR_FOR_EACH(thread, &pause->threads) {
        if (thread->stopped || thread->gone)
            continue;
        paused_thread_read_registers(thread);
        if (thread->stopped)
            paused_thread_hide_interruption(thread);
        else
            thread->gone = is_gone(thread->tid);
        all &= thread->stopped || thread->gone;
    }
    return all;
}

bool pause_begin(struct pause *pause, uint32_t pid, bool ptraced, uint64_t patience_ns)
{
    uint64_t deadline = clock_now_ns() + patience_ns;
    struct word_map known = {0};
    bool settled = false;

    *pause = (struct pause){0};
    /* A thread can start another before it stops, so the list is read until it stays the same. */
    while (!settled && !pause->refusal && clock_now_ns() < deadline) {
        number_list tids = proc_list_numbers(pid, "task");

        settled = true;
        VECTOR_FOR_EACH(tid, &tids) {
            if (word_map_find(&known, sizeof(uint64_t), *tid))
                continue;
            word_map_obtain(&known, sizeof(uint64_t), *tid);
            interrupt(pause, *tid, ptraced);
            settled = false;
        }
        vector_free(&tids);
        while (!have_all_stopped(pause) && !pause->refusal && clock_now_ns() < deadline)
            clock_sleep_ns(POLL_NS);
    }
    word_map_free(&known);
    return settled;
}

/* A thread that is still on its way to the stop is let go when the tracing thread ends. */
static void let_go(const struct paused_thread *thread)
{
    const int options = WSTOPPED | WEXITED | WNOHANG | __WALL;
    siginfo_t change = {0};

    waitid(P_PID, thread->tid, &change, options | WNOWAIT);
    if (change.si_pid && change.si_code != CLD_TRAPPED)
        waitid(P_PID, thread->tid, &change, options);
    /* A plain signal number is a signal that was about to be delivered. */
    long signal = change.si_code == CLD_TRAPPED && change.si_status < NSIG ? change.si_status : 0;
    ptrace(PTRACE_DETACH, thread->tid, 0, signal);
}

void pause_end(struct pause *pause)
{
    VECTOR_FOR_EACH(thread, &pause->threads) {
        if (thread->seized)
            let_go(thread);
        vector_free(&thread->registers);
    }
    vector_free(&pause->threads);
}
