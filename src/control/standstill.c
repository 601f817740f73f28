#include "control/standstill.h"

#include <sys/ptrace.h>

#include "arch/system_calls.h"
#include "base/clock.h"
#include "control/errand_thread.h"
#include "control/registers.h"
#include "proc/procfs.h"

enum {
    /* A thread may block all signals for a moment, or wait a moment for a page. */
    GRACE_MS = 20,
    /* A thread that this many surveys have found outside system calls is likely to stay there. */
    CALM_SURVEYS = 4,
    SPOILT_SURVEYS = 16,
};

struct thread_index {
    uint64_t tid;
    uint64_t index; /* plus one */
};

static struct paused_thread *thread_for(struct standstill *standstill, uint32_t tid)
{
    struct thread_index *known = word_map_obtain(&standstill->indexes, tid);

    if (!known->index) {
        vector_push(&standstill->threads,
                    (struct paused_thread){.state.tid = tid, .is_seized = standstill->is_tracer});
        known->index = standstill->threads.count;
    }
    return &standstill->threads.items[known->index - 1];
}

static bool is_gone(uint32_t tid)
{
    struct proc_status status;

    return !proc_read_status(tid, &status) || !status.has_memory;
}

static void interrupt(struct paused_thread *thread)
{
    if (!thread->was_interrupted)
        ptrace(PTRACE_INTERRUPT, thread->state.tid, 0, 0);
    thread->was_interrupted = true;
}

/* One that has woken meanwhile is left to the next survey. */
static void interrupt_waiting(struct paused_thread *thread)
{
    if (!thread->was_interrupted && registers_gather_evidence(thread->state.tid, &thread->evidence))
        interrupt(thread);
}

static void seize(struct standstill *standstill, struct paused_thread *thread)
{
    thread->is_seized = ptrace(PTRACE_SEIZE, thread->state.tid, 0, 0) == 0;

    if (!thread->is_seized && !is_gone(thread->state.tid))
        standstill->is_refused = true;
}

/* Each thread of a dying process stops on its way out, or is gone. */
static bool await_exits(struct standstill *standstill)
{
    number_list tids = proc_list_numbers(standstill->pid, "task");
    size_t known = standstill->threads.count;
    bool are_still = true;

    VECTOR_FOR_EACH(tid, &tids)
        thread_for(standstill, *tid);
    vector_free(&tids);
    VECTOR_FOR_EACH(thread, &standstill->threads) {
        if (thread->state.is_still || thread->is_gone || paused_thread_read_stopped(thread))
            continue;
        if (!thread->is_seized)
            seize(standstill, thread);
        interrupt(thread);
        thread->is_gone = is_gone(thread->state.tid);
        are_still &= thread->is_gone;
    }
    /* Another thread can have started one more before it stopped. */
    return are_still && (standstill->threads.count == known || standstill->threads.count == 1);
}

/*
 * Whether this system call only waits, so that an interruption cannot leave it half done. A read
 * counts, since it may always return less than was asked for.
 */
static bool call_only_waits(int64_t call)
{
    /* clang-format off */
    static const int64_t waits[] = {
        SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall, SYS_ppoll, SYS_pselect6,
        SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_wait4,
        SYS_waitid, SYS_accept, SYS_accept4, SYS_read, ARCH_WAITING_CALLS,
    };
    /* clang-format on */

    for (size_t i = 0; i < ARRAY_LENGTH(waits); i++) {
        if (call == waits[i])
            return true;
    }
    return false;
}

/* Does what brings a thread closer to a standstill, going by where a survey has found it. */
static void approach(struct standstill *standstill, struct paused_thread *thread,
                     const struct wire_thread *surveyed)
{
    bool is_late = clock_now_ns() - standstill->armed_ns > GRACE_MS * MILLISECOND_NS;

    thread->surveys_outside_calls = surveyed->call < 0 ? thread->surveys_outside_calls + 1 : 0;
    switch (surveyed->state) {
    case WIRE_THREAD_STOPPED:
        /* In a job-control stop, a thread answers its tracer only after an interrupt. */
        if (!paused_thread_read_stopped(thread))
            interrupt(thread);
        break;
    case WIRE_THREAD_WAITING:
        /* Such a guard does not know a waiting thread's registers, and a scan needs them. */
        if (standstill->guard->cannot_hold && standstill->insists) {
            if (errand_thread_only_waits(thread->state.tid))
                interrupt_waiting(thread);
            else
                thread->has_transferred = true;
            break;
        }
        if (!surveyed->can_be_held && standstill->insists && call_only_waits(surveyed->call) &&
            proc_is_in_call(thread->state.tid, surveyed->call) &&
            registers_can_hide_interruption(thread->state.tid, surveyed->call)) {
            interrupt_waiting(thread);
            break;
        }
        if (!thread->was_interrupted)
            paused_thread_note_waiting(thread, surveyed);
        standstill->may_escape |= !surveyed->can_be_held && !thread->was_interrupted;
        break;
    default:
        if (!thread->has_timer)
            thread->has_timer = standstill->guard->add_timer(standstill->guard, thread->state.tid);
        if (is_late &&
            (surveyed->state == WIRE_THREAD_PARKED ||
             ((!thread->has_timer || !surveyed->can_be_held) && !thread->has_transferred &&
              thread->surveys_outside_calls >= CALM_SURVEYS)))
            interrupt(thread);
    }
}

/*
 * Notes whether a child of vfork is running in the process. Returns whether a thread is in exec,
 * in which case seizing any thread would block until that exec is over.
 */
static bool note_hazards(struct standstill *standstill)
{
    bool is_replacing = false;

    VECTOR_FOR_EACH(surveyed, &standstill->survey) {
        standstill->has_borrower |= surveyed->state == WIRE_THREAD_BORROWER;
        is_replacing |= surveyed->state == WIRE_THREAD_WAITING &&
                        (surveyed->call == SYS_execve || surveyed->call == SYS_execveat);
    }
    return is_replacing;
}

static bool survey_and_hold(struct standstill *standstill)
{
    uint32_t escapes = standstill->guard->escapes(standstill->guard);
    bool are_still = standstill->armed_ns != 0;

    if (!standstill->guard->survey(standstill->guard, &standstill->survey)) {
        standstill->is_refused = true;
        return false;
    }
    if ((note_hazards(standstill) && !standstill->is_tracer) || standstill->has_borrower)
        return false;
    /* A thread that was seen to wait is held when its call ends, unless one has escaped since. */
    VECTOR_FOR_EACH(thread, &standstill->threads) {
        thread->state.is_still &= thread->is_stopped || escapes == standstill->escapes;
        thread->is_gone = true;
    }
    /* Among thousands of tasks a survey takes so long that such a thread may run during each. */
    standstill->insists |=
        escapes != standstill->escapes && ++standstill->spoilt_surveys >= SPOILT_SURVEYS;
    standstill->escapes = escapes;
    VECTOR_FOR_EACH(surveyed, &standstill->survey) {
        if (surveyed->state == WIRE_THREAD_ABSENT)
            continue;

        struct paused_thread *thread = thread_for(standstill, surveyed->tid);
        thread->is_gone = false;
        if (!thread->is_seized)
            seize(standstill, thread);
        else if (standstill->armed_ns && !thread->state.is_still)
            approach(standstill, thread, surveyed);
        are_still &= thread->state.is_still;
    }
    /* Holds begin only once all threads are seized. Else a debugger that has one would see them. */
    if (!standstill->armed_ns && !standstill->is_refused) {
        standstill->guard->arm(standstill->guard, &standstill->survey);
        standstill->armed_ns = clock_now_ns();
    }
    return are_still && escapes == standstill->guard->escapes(standstill->guard);
}

bool standstill_step(struct standstill *standstill)
{
    bool are_still = standstill->guard ? survey_and_hold(standstill) : await_exits(standstill);

    VECTOR_FOR_EACH(thread, &standstill->threads) {
        thread->state.is_still &= !thread->is_gone;
        /* At once, so that it is done even if memtrace is killed during the pause. */
        if (thread->was_interrupted && thread->state.is_still && !thread->evidence.was_wound &&
            registers_hide_interruption(thread->state.tid, &thread->evidence))
            thread->evidence.was_wound = true;
    }
    return are_still;
}

/*
 * While a thread is ptraced, even a signal that the program ignores makes its system call fail with
 * EINTR. That must not show, so those calls are started again.
 */
void standstill_end(struct standstill *standstill)
{
    if (!standstill->guard)
        return;
    standstill->guard->disarm(standstill->guard);
    VECTOR_FOR_EACH(thread, &standstill->threads)
        registers_hide_interruption(thread->state.tid, &thread->evidence);
}

void standstill_free(struct standstill *standstill)
{
    VECTOR_FOR_EACH(thread, &standstill->threads)
        vector_free(&thread->state.registers);
    vector_free(&standstill->threads);
    vector_free(&standstill->survey);
    word_map_free(&standstill->indexes);
}
