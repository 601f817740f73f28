#include "control/standstill.h"

#include <errno.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "proc/procfs.h"

enum {
    /* A thread may block all signals for a moment, or wait a moment for a page. */
    GRACE_MS = 20,
    CALM_SURVEYS =
        4, /* that find a thread outside system calls, before it is taken to stay there */
};

struct thread_index {
    uint64_t tid;
    uint64_t index; /* plus one */
};

static struct paused_thread *thread_for(struct stilling *stilling, uint32_t tid)
{
    struct thread_index *known = word_map_obtain(&stilling->indexes, tid);

    if (!known->index) {
        vector_push(&stilling->threads,
                    (struct paused_thread){.tid = tid, .is_seized = stilling->is_tracer});
        known->index = stilling->threads.count;
    }
    return &stilling->threads.items[known->index - 1];
}

static bool is_gone(uint32_t tid)
{
    struct proc_status status;

    return !proc_read_status(tid, &status) || !status.has_memory;
}

static void interrupt(struct paused_thread *thread)
{
    if (!thread->was_interrupted)
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    thread->was_interrupted = true;
}

static void seize(struct stilling *stilling, struct paused_thread *thread)
{
    thread->is_seized = ptrace(PTRACE_SEIZE, thread->tid, 0, 0) == 0;

    int cause = errno;
    if (!thread->is_seized && !is_gone(thread->tid))
        stilling->refusal = cause;
}

/* Each thread of a dying process stops on its way out, or is gone. */
static bool await_exits(struct stilling *stilling)
{
    number_list tids = proc_list_numbers(stilling->pid, "task");
    size_t known = stilling->threads.count;
    bool are_still = true;

    VECTOR_FOR_EACH(tid, &tids)
        thread_for(stilling, *tid);
    vector_free(&tids);
    VECTOR_FOR_EACH(thread, &stilling->threads) {
        if (thread->is_still || thread->is_gone || paused_thread_read_stopped(thread))
            continue;
        if (!thread->is_seized)
            seize(stilling, thread);
        interrupt(thread);
        thread->is_gone = is_gone(thread->tid);
        are_still &= thread->is_gone;
    }
    /* Another thread can have started one more before it stopped. */
    return are_still && (stilling->threads.count == known || stilling->threads.count == 1);
}

static void approach(struct stilling *stilling, struct paused_thread *thread,
                     const struct wire_thread *surveyed)
{
    bool is_late = clock_now_ns() - stilling->armed_ns > GRACE_MS * MILLISECOND_NS;

    thread->surveys_outside_calls = surveyed->call < 0 ? thread->surveys_outside_calls + 1 : 0;
    switch (surveyed->state) {
    case WIRE_THREAD_STOPPED:
        /* In a job-control stop, a thread answers its tracer only after an interrupt. */
        if (!paused_thread_read_stopped(thread))
            interrupt(thread);
        break;
    case WIRE_THREAD_WAITING:
        if (!surveyed->can_be_held && stilling->insists && call_only_waits(surveyed->call) &&
            proc_is_in_call(thread->tid, surveyed->call))
            interrupt(thread);
        if (!thread->was_interrupted)
            paused_thread_note_waiting(thread, surveyed);
        stilling->may_escape |= !surveyed->can_be_held && !thread->was_interrupted;
        break;
    default:
        if (!thread->has_timer)
            thread->has_timer = pause_guard_add_timer(stilling->guard, thread->tid);
        if (is_late && (surveyed->state == WIRE_THREAD_PARKED ||
                        ((!thread->has_timer || !surveyed->can_be_held) &&
                         thread->surveys_outside_calls >= CALM_SURVEYS)))
            interrupt(thread);
    }
}

/*
 * Returns whether a thread is in exec, which makes seizing any of them wait for as long as it
 * takes.
 */
static bool note_hazards(struct stilling *stilling)
{
    bool is_replacing = false;

    VECTOR_FOR_EACH(surveyed, &stilling->survey) {
        stilling->has_borrower |= surveyed->state == WIRE_THREAD_BORROWER;
        is_replacing |=
            surveyed->state == WIRE_THREAD_WAITING && call_replaces_program(surveyed->call);
    }
    return is_replacing;
}

static bool survey_and_hold(struct stilling *stilling)
{
    uint32_t escapes = pause_guard_escapes(stilling->guard);
    bool are_still = stilling->armed_ns != 0;

    if (!pause_guard_survey(stilling->guard, &stilling->survey)) {
        stilling->refusal = errno;
        return false;
    }
    if ((note_hazards(stilling) && !stilling->is_tracer) || stilling->has_borrower)
        return false;
    /* A thread that was seen to wait is held when its call ends, unless one has escaped since. */
    VECTOR_FOR_EACH(thread, &stilling->threads) {
        thread->is_still &= thread->is_stopped || escapes == stilling->escapes;
        thread->is_gone = true;
    }
    stilling->escapes = escapes;
    VECTOR_FOR_EACH(surveyed, &stilling->survey) {
        if (surveyed->state == WIRE_THREAD_ABSENT)
            continue;

        struct paused_thread *thread = thread_for(stilling, surveyed->tid);
        thread->is_gone = false;
        if (!thread->is_seized)
            seize(stilling, thread);
        else if (stilling->armed_ns && !thread->is_still)
            approach(stilling, thread, surveyed);
        are_still &= thread->is_still;
    }
    /* Not before, or a debugger that has one of the threads would see the holds. */
    if (!stilling->armed_ns && !stilling->refusal) {
        pause_guard_arm(stilling->guard, &stilling->survey);
        stilling->armed_ns = clock_now_ns();
    }
    return are_still && escapes == pause_guard_escapes(stilling->guard);
}

bool stilling_step(struct stilling *stilling)
{
    bool are_still = stilling->guard ? survey_and_hold(stilling) : await_exits(stilling);

    VECTOR_FOR_EACH(thread, &stilling->threads) {
        thread->is_still &= !thread->is_gone;
        /* At once, so that it is done even if memtrace is killed during the pause. */
        if (thread->was_interrupted && thread->is_still)
            paused_thread_hide_interruption(thread);
    }
    return are_still;
}

/* A signal that the program ignores wakes a thread only while that is ptraced. */
void stilling_end(struct stilling *stilling)
{
    if (!stilling->guard)
        return;
    pause_guard_disarm(stilling->guard);
    VECTOR_FOR_EACH(thread, &stilling->threads)
        paused_thread_hide_interruption(thread);
}

void stilling_free(struct stilling *stilling)
{
    VECTOR_FOR_EACH(thread, &stilling->threads)
        vector_free(&thread->registers);
    vector_free(&stilling->threads);
    vector_free(&stilling->survey);
    word_map_free(&stilling->indexes);
}
