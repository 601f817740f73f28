/* Pauses processes, and hands them to the sink to be scanned. */
#include <errno.h>
#include <sys/syscall.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "base/units.h"
#include "capture/state.h"
#include "proc/procfs.h"
#include "source/uprobes/machine.h"

enum {
    TRIES = 20,
    GENTLE_ESCAPES = 2, /* after these, a pause interrupts the threads that it cannot hold */
    MAX_ESCAPES = 6,
    BRIEF_MS = 20,
    REST_PER_PAUSE = 20,
    NOTICEABLE_MS = 100,
    NOTICEABLE_AT_EXIT_MS = 2000,

    /* What a pause takes, on memory without pointers and on memory that is full of them. */
    LEAST_NS_PER_KIB = 250,
    MOST_NS_PER_KIB = 4000,
    LEAST_NS_PER_BLOCK = 40,
    MOST_NS_PER_BLOCK = 200,

    /* A scan's own memory. A last one frees the ledger's table, unless a fork shares that. */
    BYTES_PER_BLOCK = 30,
    BYTES_PER_BLOCK_AT_LAST = 4,
};

/* Takes `reason` over, which is NULL for a success. */
static void note_outcome(struct process_facts *facts, char *reason)
{
    process_note_scan(facts, reason);
    free(reason);
}

static char *explain(enum pause_state state, uint64_t limit_ns)
{
    switch (state) {
    case PAUSE_REFUSED:
        return string_format("ptrace was refused; %s",
                             machine_ptrace_advice(false, "detach any debugger from it"));
    case PAUSE_STUCK:
        return string_copy("a thread did not stop in time, so all were resumed");
    case PAUSE_ESCAPED:
        return string_copy("a thread that blocks or catches all signals would not stay paused");
    case PAUSE_LENT:
        return string_copy("a child of vfork was running in its memory");
    case PAUSE_TOO_LONG:
        return string_format("the pause was given up after %s; allow more with --max-pause",
                             format_duration(limit_ns).text);
    case PAUSE_INTERRUPTED:
        return string_copy("the pause was interrupted");
    default:
        return NULL;
    }
}

static char *explain_lack_of_memory(void)
{
    return string_format("that needs more memory than memtrace may use; its --max-memory is %s",
                         format_size(budget_limit()).text);
}

/* Returns why the process's memory cannot be read, or NULL. */
static char *open_memory(struct inspection *inspection)
{
    struct error error;

    return inspection_open(inspection, &error) ? NULL : string_copy(error.message);
}

static bool has_tries_left(const struct scan_attempt *attempt)
{
    return attempt->tries < TRIES && attempt->escapes < MAX_ESCAPES;
}

static void end_recording(struct process *process)
{
    process_silence(process);
    process->scanned = true;
}

/* Below the call of exit or exec lie only libc's frames, and stale pointers in their gaps. */
static void cut_ending_stack(const struct process *process, struct inspection *inspection)
{
    const struct wire_milestone_call *call = &process->ending_call;
    bool applies = call->milestone == WIRE_EXEC
                       ? inspection->occasion == SCAN_BEFORE_EXEC
                       : call->caller.sp && (process->is_exiting ||
                                             proc_is_in_call(call->header.tid, SYS_exit_group));

    VECTOR_FOR_EACH(thread, &pause_threads(inspection->pause)->threads) {
        if (applies && thread->tid == call->header.tid)
            paused_thread_note_caller(thread, call);
    }
}

static void note_ended_threads(const struct process *process, struct inspection *inspection)
{
    VECTOR_FOR_EACH(thread, &pause_threads(inspection->pause)->threads) {
        for (size_t i = 0; i < RECENTLY_ENDED_THREADS; i++)
            thread->has_ended |= thread->tid == process->ended_tids[i];
    }
}

/* Returns why what the sink has read is worthless, or NULL. */
static char *read_process(struct capture *capture, struct process *process,
                          struct inspection *inspection, const struct scan_attempt *attempt)
{
    bool may_repeat = pause_threads(inspection->pause)->may_escape && has_tries_left(attempt);

    process_count_drops(capture, process);
    inspection->code = &process->space.code;
    inspection->side_stacks = &process->side_stacks;
    inspection->fork_locals = &process->fork_locals;
    cut_ending_stack(process, inspection);
    note_ended_threads(process, inspection);
    inspection->is_last_try = attempt->occasion == SCAN_AT_END && !may_repeat;
    if (inspection->is_last_try)
        end_recording(process);
    capture->sink.read_memory(capture->sink.context, process->receiver, inspection);
    free(process->facts->unread);
    process->facts->unread = string_copy(inspection->unread);
    if (inspection->lacks_memory)
        return explain_lack_of_memory();
    if (inspection->is_gone || !page_map_is_alive(&inspection->pages))
        return string_copy("it ended during the pause");
    return explain(pause_check(inspection->pause), attempt->request.limit_ns);
}

/* Returns whether to try again. */
static bool try_scan(struct capture *capture, struct process_facts *facts,
                     struct scan_attempt *attempt)
{
    unsigned shortages = shortage_count();

    attempt->request.insists = attempt->escapes >= GENTLE_ESCAPES;
    attempt->request.spent_ns = attempt->paused_ns;
    attempt->tries++;

    struct inspection inspection =
        inspection_begin(facts->pid, attempt->occasion, pause_begin(&attempt->request));
    char *failure = explain(pause_check(inspection.pause), attempt->request.limit_ns)
                        ?: open_memory(&inspection);
    if (!failure || attempt->request.is_tracer)
        records_drain(capture, true);

    /* Reading the ring can end the process. */
    struct process *process = lifecycle_find(capture, facts->pid);
    bool is_there = process && process->facts == facts && process->space.shared;
    /* In the middle of a realloc a block's content is in no block, so such a moment is let pass. */
    bool again = !failure && is_there && attempt->tries < TRIES && attempt->request.guard &&
                 capture->sink.heap_state(process->receiver).is_resizing;
    bool is_read = !failure && is_there && !again;

    if (is_read)
        failure = read_process(capture, process, &inspection, attempt);
    if (shortage_count() != shortages) {
        free(failure);
        failure = string_copy(SHORTAGE_WORDS);
    }
    if (is_read && !failure && attempt->occasion == SCAN_AT_END)
        end_recording(process);
    if (is_read)
        process->has_exec_scan = !failure && attempt->occasion == SCAN_BEFORE_EXEC;
    if (is_read && process->has_exec_scan)
        process->changes_at_exec_scan = capture->sink.heap_state(process->receiver).changes;

    enum pause_state state = failure ? pause_check(inspection.pause) : PAUSE_HOLDS;
    capture->was_interrupted |= state == PAUSE_INTERRUPTED;
    attempt->escapes += state == PAUSE_ESCAPED;
    if (state == PAUSE_ESCAPED || state == PAUSE_LENT)
        again = is_there && !process->scanned && has_tries_left(attempt);

    /* A command's first stops, and one that a watch has picked, need more than to be resumed. */
    bool resumes = attempt->request.guard && is_there && capture->announced && !capture->halt_tid &&
                   !process->hold_was_blocked && !process->checks_leaks &&
                   !process->awaits_exec_scan;
    attempt->paused_ns += pause_end(inspection.pause, resumes);
    inspection_close(&inspection);

    bool is_whole = !failure;
    note_outcome(facts, failure);
    if (is_read)
        capture->sink.conclude_scan(capture->sink.context, process->receiver, is_whole,
                                    attempt->paused_ns);
    return again;
}

/* Tells the user of a long pause. Returns false if the scan could not succeed within the limits. */
static bool announce(struct capture *capture, struct process *process,
                     const struct scan_attempt *attempt)
{
    bool is_dying = !attempt->request.guard;
    bool frees_table = attempt->occasion == SCAN_AT_END && word_map_count(&capture->processes) == 1;
    uint64_t blocks = capture->sink.heap_state(process->receiver).blocks;
    struct proc_status status = {0};

    /* Without a block, there is nothing to look for. */
    if (blocks)
        proc_read_status(process->anchor, &status);

    uint64_t bytes = status.data_bytes;
    uint64_t least_ns = bytes / 1024 * LEAST_NS_PER_KIB + blocks * LEAST_NS_PER_BLOCK;
    uint64_t most_ns = bytes / 1024 * MOST_NS_PER_KIB + blocks * MOST_NS_PER_BLOCK;
    uint64_t limit_ns = capture->options.max_pause_ns;

    if (process->scan_obstacle) {
        process_note_scan(process->facts, process->scan_obstacle);
        return false;
    }
    if (!budget_has_room(blocks * (frees_table ? BYTES_PER_BLOCK_AT_LAST : BYTES_PER_BLOCK))) {
        note_outcome(process->facts, explain_lack_of_memory());
        return false;
    }
    if (limit_ns && least_ns > 2 * limit_ns) {
        note_outcome(
            process->facts,
            string_format("reading its %s would take %s or more; allow that with --max-pause",
                          format_size(bytes).text, format_duration(least_ns).text));
        return false;
    }
    if (most_ns > (is_dying ? NOTICEABLE_AT_EXIT_MS : NOTICEABLE_MS) * MILLISECOND_NS) {
        AUTO_FREE char *end = limit_ns ? string_format("it is resumed after %s at the latest",
                                                       format_duration(limit_ns).text)
                                       : string_copy("Ctrl-C resumes it");
        AUTO_FREE char *news =
            string_format("pausing %s (pid %u) to scan %s, for an estimated %s to %s; %s",
                          process->facts->comm, process->pid, format_size(bytes).text,
                          format_duration(least_ns).text, format_duration(most_ns).text, end);

        capture->sink.notice(capture->sink.context, news);
    }
    return true;
}

static bool can_be_scanned(const struct process *process)
{
    return process && process->space.shared && !process->scanned &&
           process->facts->allocators.count;
}

static struct pause_request request_for(struct capture *capture, const struct process *process)
{
    return (struct pause_request){.pid = process->pid,
                                  .programs = capture->programs,
                                  .is_tracer = process_is_ptraced(capture, process),
                                  .has_glibc = process->space.shared->has_glibc,
                                  .limit_ns = capture->options.max_pause_ns,
                                  .interruptions = capture->options.interruptions,
                                  .known_interruptions =
                                      interruptions_so_far(capture->options.interruptions)};
}

void scanning_at_exit(struct capture *capture, struct process *process)
{
    if (!can_be_scanned(process))
        return;

    struct scan_attempt attempt = {request_for(capture, process), .occasion = SCAN_AT_END};
    if (announce(capture, process, &attempt))
        try_scan(capture, process->facts, &attempt);
}

/* One that has stopped waiting may be gone, and its pid a stranger's. */
void scanning_serve_exiting(struct capture *capture)
{
    while (capture->exiting.count) {
        uint32_t pid = capture->exiting.items[--capture->exiting.count];
        struct process *process = lifecycle_find(capture, pid);
        volatile struct wire_process *shared = process ? process->space.shared : NULL;

        if (!shared || shared->exit_wait != WIRE_WAITING)
            continue;
        scanning_at_exit(capture, process);
        process = lifecycle_find(capture, pid);
        if (process && process->space.shared == shared)
            shared->exit_wait = WIRE_WILL_NOT_WAIT;
    }
}

static struct pause_guard *open_guard(struct capture *capture, struct process *process)
{
    struct pause_guard *guard = pause_guard_open(capture->programs);

    if (!guard)
        note_outcome(
            process->facts,
            errno == EMFILE
                ? string_copy(SHORTAGE_WORDS)
                : string_format("the kernel refuses the programs of a pause: %s", strerror(errno)));
    return guard;
}

/*
 * A search along PATH calls exec for each folder. One scan serves them all while the heap stays as
 * it is, and after the second that took long, the next must wait.
 */
void scanning_before_exec(struct capture *capture, struct process *process)
{
    struct heap_state heap = capture->sink.heap_state(process->receiver);
    struct proc_status status;

    if (!can_be_scanned(process) || !heap.allocations || !heap.blocks ||
        (process->has_exec_scan && process->changes_at_exec_scan == heap.changes) ||
        clock_now_ns() < process->next_exec_scan_ns || !proc_read_status(process->pid, &status))
        return;

    struct scan_attempt attempt = {request_for(capture, process), .occasion = SCAN_BEFORE_EXEC};
    if (!announce(capture, process, &attempt))
        return;
    /* Other threads live on if the exec fails, so their system calls must not be disturbed. */
    if (status.threads > 1 && !(attempt.request.guard = open_guard(capture, process)))
        return;
    try_scan(capture, process->facts, &attempt);
    pause_guard_close(attempt.request.guard);
    process = lifecycle_find(capture, attempt.request.pid);
    if (process && attempt.paused_ns > BRIEF_MS * MILLISECOND_NS && ++process->long_exec_scans > 1)
        process->next_exec_scan_ns = clock_now_ns() + REST_PER_PAUSE * attempt.paused_ns;
}

bool scanning_pause(struct capture *capture, uint32_t pid, struct scan_round *round,
                    struct scan_attempt *attempt)
{
    records_drain(capture, true);

    struct process *process = lifecycle_find(capture, pid);
    if (!can_be_scanned(process))
        return false;
    if (capture->was_interrupted ||
        interruptions_so_far(capture->options.interruptions) > round->known_interruptions) {
        note_outcome(process->facts, explain(PAUSE_INTERRUPTED, 0));
        return false;
    }
    round->guard = round->guard ?: open_guard(capture, process);
    if (!round->guard)
        return false;
    attempt->request = request_for(capture, process);
    attempt->request.guard = round->guard;
    attempt->request.known_interruptions = round->known_interruptions;
    attempt->occasion = round->is_final ? SCAN_AT_END : SCAN_IN_PASSING;
    return (attempt->tries || announce(capture, process, attempt)) &&
           try_scan(capture, process->facts, attempt);
}
