#include "capture/supervision.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "capture/residence.h"

enum {
    STOPS_PER_TURN = 64,
    MAX_TURNS = 100,
    WAITER_PATIENCE_MS = 1000, /* a child of vfork goes by its parent's id, and so never stops */
    LAST_STOP_PATIENCE_MS = 3000,
    EXIT_PATIENCE_MS = 500,
    POLL_NS = 100000,
};

/* The loader's probe must be able to hold a program that inherited a full signal mask. */
static void keep_loader_holdable(struct process *process, const struct tracee_stop *stop)
{
    if (process->startup.is_loading && stop->kind == TRACEE_EXEC) {
        process->startup.hold_was_blocked = supervisor_allow_holds(stop->tid);
    } else if (process->startup.hold_was_blocked && !process->startup.is_loading) {
        supervisor_restore_mask(stop->tid);
        process->startup.hold_was_blocked = false;
    }
}

/*
 * Whether threads are exiting only because another one has called exec. /proc shows a call only
 * once its thread sleeps, and each is about to: for the others in exec, or else in its own exit.
 */
static bool is_replacing_program(uint32_t pid)
{
    number_list tids = proc_list_numbers(pid, "task");
    const uint64_t end_ns = clock_now_ns() + EXIT_PATIENCE_MS * MILLISECOND_NS;
    bool found = false;

    for (size_t i = 0; tids.count > 1 && i < tids.count && !found; i++) {
        struct proc_status status;
        struct proc_call call;

        while (proc_read_status(tids.items[i], &status) && status.state == 'R' &&
               clock_now_ns() < end_ns)
            clock_sleep_ns(POLL_NS);
        found = proc_read_call(tids.items[i], &call) &&
                (call.number == SYS_execve || call.number == SYS_execveat);
    }
    vector_free(&tids);
    return found;
}

static void serve_hold(struct supervision *supervision, uint32_t tid)
{
    const struct lifecycle *lifecycle = supervision->lifecycle;
    struct process *process = roster_find_by_thread(lifecycle->roster, tid);

    if (!process || !process->scan.exec.is_awaited || process->scan.ending_call.tid != tid)
        return;
    if (!lifecycle->recording->is_closing)
        scanning_before_exec(supervision->scanning, process);
    /* The scan drains the events, which can end the process. */
    process = roster_find_by_thread(lifecycle->roster, tid);
    if (process)
        process->scan.exec.is_awaited = false;
}

/* A thread that waits anyway can map the gate, if its process needs one. */
static void offer_thread(struct supervision *supervision, struct tracee_stop *stop)
{
    struct lifecycle *lifecycle = supervision->lifecycle;
    struct process *process = roster_find_by_thread(lifecycle->roster, stop->tid);
    struct error error;

    if (!process || !process_awaits_stop(process) || !process_is_supervised(process))
        return;
    if (!probing_review(lifecycle->probing, process, stop->tid, &error) &&
        !lifecycle->recording->is_announced) {
        lifecycle->has_failed = true;
        lifecycle->failure = error;
    }
    supervisor_catch_up(supervision->supervisor.holds, stop);
}

/* The memory is still there at this stop, even after a fatal signal. */
static void serve_exit(struct supervision *supervision, uint32_t tid)
{
    const struct recording *recording = supervision->lifecycle->recording;
    unsigned shortages = shortage_count();
    struct process *process = roster_find_by_thread(supervision->lifecycle->roster, tid);

    if (!process || process->state == PROCESS_WATCHED || process->scan.is_done)
        return;
    /* This call ends one thread. Any other way to exit takes every thread along. */
    if (proc_is_in_call(tid, SYS_exit) && proc_find_thread(process->pid, tid)) {
        scan_state_note_thread_exit(&process->scan, tid);
        if (process->gating.recorder)
            recording->host.event(process,
                                  &(struct source_event){.event = {EVENT_THREAD_ENDED, .tid = tid},
                                                         .is_from_gate = true});
        if (tid == process->anchor)
            process_change_anchor(process, true);
        return;
    }
    residence_sample(process);
    if (!recording->options.scans)
        residence_offer_look(process, LOOK_AT_EXIT);
    if (recording->options.scans && !recording->is_closing && scanning_applies_to(process) &&
        !is_replacing_program(process->pid) && shortage_count() == shortages)
        scanning_at_exit(supervision->scanning, process);
}

/* The command's libraries are loaded and probed, and none of its own code has run. */
static void announce_command(struct process *process)
{
    struct recording *recording = process->recording;

    residence_sample(process);
    recording_announce(recording);
    if (!recording->options.keep_ptrace)
        recording->role = ROLE_NONE;
    process->settings.can_hold = recording->options.keep_ptrace;
    process_apply_settings(process);
}

/*
 * LeakSanitizer ptraces its own process, so memtrace lets go before any of the program's code runs.
 */
static void yield_to_leak_checker(struct process *process)
{
    process->is_released = true;
    process->settings.can_hold = false;
    process_apply_settings(process);
    process_note_scan(process->facts, "it uses LeakSanitizer, which needs ptrace for its own scan");
}

static struct process *find_waiting(const struct recording *recording, uint32_t tid)
{
    VECTOR_FOR_EACH(each, &recording->gated) {
        if (process_find_waiter(*each, tid))
            return *each;
    }
    return NULL;
}

/* Whether what the thread waits for in the gate can be done only in a tracee stop. */
static bool needs_stop(const struct process *process, const struct waiter *waiter)
{
    const struct recording *recording = process->recording;

    if (!process_is_ptraced(process) ||
        clock_now_ns() - waiter->since_ns > WAITER_PATIENCE_MS * MILLISECOND_NS)
        return false;
    return waiter->tid == recording->match_tid ||
           (process_is_supervised(process) &&
            (process_awaits_stop(process) || !recording->is_announced ||
             process->startup.checks_leaks || process->startup.hold_was_blocked ||
             (process->scan.exec.is_awaited && process->scan.ending_call.tid == waiter->tid)));
}

/* Returns whether some still wait. */
static bool serve_waiters(const struct recording *recording)
{
    bool are_left = false;

    VECTOR_FOR_EACH(each, &recording->gated) {
        struct recorder *recorder = (*each)->gating.recorder;
        struct waiters *waiters = &recorder_reader(recorder)->waiters;

        for (size_t i = waiters->list.count; i-- > 0;) {
            struct waiter *waiter = &waiters->list.items[i];

            if (!needs_stop(*each, waiter))
                waiters_release(waiters, waiter);
            else if (recorder_is_waiting(recorder, waiter))
                supervisor_interrupt(waiter->tid);
        }
        are_left |= waiters->list.count > 0;
    }
    return are_left;
}

/* Returns whether the source has learnt something from the stop. */
static bool tell_source(const struct recording *recording, const struct tracee_stop *stop)
{
    struct source *source = recording->source;

    if (!source->operations->note_stop)
        return false;
    source->operations->note_stop(source, stop);
    return !source->operations->has_delivered(source, source->operations->mark(source));
}

/* Returns whether it is to stay ptraced. */
static bool serve_skipped(struct process *process)
{
    if (!process->recording->is_announced)
        recording_announce(process->recording);
    process->is_released |= process->startup.checks_leaks;
    return !process->is_released;
}

/* Returns whether the thread is to stay ptraced. */
static bool serve(struct supervision *supervision, struct tracee_stop *stop)
{
    const struct recording *recording = supervision->lifecycle->recording;
    bool is_passing = stop->kind == TRACEE_PASSING || stop->kind == TRACEE_GONE;

    if (tell_source(recording, stop) || !is_passing)
        lifecycle_drain(supervision->lifecycle, true);
    if (is_passing)
        return true;
    if (stop->kind == TRACEE_NEW_TASK && !stop->job_control && find_waiting(recording, stop->tid))
        stop->kind = TRACEE_HELD;
    if (stop->kind == TRACEE_EXIT) {
        serve_exit(supervision, stop->tid);
        return true;
    }
    if (stop->kind == TRACEE_HELD)
        serve_hold(supervision, stop->tid);
    if (!stop->job_control)
        offer_thread(supervision, stop);

    /* A leader that is not in the roster is a child that is not followed. */
    struct process *process = roster_find(supervision->lifecycle->roster, stop->tid);
    if (!process)
        return !supervisor_is_leader(stop->tid);
    if (recording->role != ROLE_SUPERVISOR)
        return true;
    if (process->is_skipped)
        return serve_skipped(process);
    keep_loader_holdable(process, stop);
    if (process->state != PROCESS_TRACED || process->startup.is_loading)
        return true;
    if (!recording->is_announced)
        announce_command(process);
    if (recording->role == ROLE_SUPERVISOR && process->startup.checks_leaks)
        yield_to_leak_checker(process);
    return process_is_supervised(process);
}

/* Returns whether the thread is that of the match stop, and so is left where it is. */
static bool end_hold(struct supervision *supervision, uint32_t tid)
{
    const struct recording *recording = supervision->lifecycle->recording;
    struct process *process = find_waiting(recording, tid);

    /* A thread is held at every call that may match, so it is still in that call. */
    if (tid == recording->match_tid) {
        if (process)
            recorder_lead_out(process->gating.recorder, process_find_waiter(process, tid));
        supervision->has_match_signal = !process;
        supervision->is_at_match = true;
    } else if (process) {
        waiters_release(&recorder_reader(process->gating.recorder)->waiters,
                        process_find_waiter(process, tid));
    }
    return tid == recording->match_tid;
}

bool supervision_serve(struct supervision *supervision)
{
    const struct lifecycle *lifecycle = supervision->lifecycle;
    struct tracee_stop stop;

    for (int i = 0; i < STOPS_PER_TURN; i++) {
        if (supervision->is_at_match)
            return false;
        supervision->has_waiters = serve_waiters(lifecycle->recording);
        if (lifecycle->recording->role == ROLE_NONE || lifecycle->has_failed ||
            !supervisor_next(&supervision->supervisor, &stop))
            return false;

        bool keep = serve(supervision, &stop);
        if (stop.kind == TRACEE_HELD && end_hold(supervision, stop.tid))
            return false;
        /* A command that cannot be probed must not run: it may not be safe to run twice. */
        if (lifecycle->has_failed)
            kill((pid_t)supervision->supervisor.launch->pid, SIGKILL);
        else if (!keep)
            supervisor_release(&stop);
        else if (stop.kind != TRACEE_GONE)
            supervisor_resume(&stop);
    }
    return true;
}

void supervision_serve_waiting(struct supervision *supervision)
{
    for (int turn = 0; turn < MAX_TURNS && supervision_serve(supervision); turn++)
        continue;
}

void supervision_serve_last(struct supervision *supervision)
{
    const struct lifecycle *lifecycle = supervision->lifecycle;
    struct holds *holds = supervision->supervisor.holds;
    uint64_t end_ns = clock_now_ns() + LAST_STOP_PATIENCE_MS * MILLISECOND_NS;
    uint32_t tid;

    holds->forbid_sigstop(holds);
    supervision_serve_waiting(supervision);
    while ((tid = holds->find(holds, SIGSTOP)) && !lifecycle->has_failed &&
           clock_now_ns() < end_ns) {
        clock_sleep_ns(MILLISECOND_NS);
        supervision_serve_waiting(supervision);
    }

    struct process *process =
        tid && !lifecycle->has_failed ? roster_find_by_thread(lifecycle->roster, tid) : NULL;
    if (process && process->state != PROCESS_WATCHED)
        vector_push(&process->facts->notes,
                    string_format("thread %u did not run in time to be let go, so the process may "
                                  "stop once more; if it does, resume it with `kill -CONT %u`",
                                  tid, process->pid));
}

/*
 * SIGSTOP takes the place of the hold's signal, so the thread runs no further instruction. A thread
 * that has waited in the gate has no signal to replace, and is sent one.
 */
void supervision_leave_at_match(const struct supervision *supervision)
{
    uint32_t tid = supervision->lifecycle->recording->match_tid;

    if (!supervision->is_at_match)
        return;
    if (!supervision->has_match_signal)
        syscall(SYS_tkill, tid, SIGSTOP);
    supervisor_release(
        &(struct tracee_stop){.tid = tid, .signal = supervision->has_match_signal ? SIGSTOP : 0});
}
