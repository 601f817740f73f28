#include "capture/scanning.h"

#include "base/clock.h"
#include "capture/scan_forecast.h"

enum {
    BRIEF_MS = 20,
    REST_PER_PAUSE = 20, /* between long scans before an exec, as a multiple of the pause */
};

bool scanning_applies_to(const struct process *process)
{
    return process && process->state == PROCESS_TRACED && !process->scan.is_done &&
           process->facts->allocators.count;
}

static struct pause_request request_for(const struct process *process)
{
    const struct capture_options *options = &process->recording->options;

    return (struct pause_request){.pid = process->pid,
                                  .holds = process->recording->source->holds,
                                  .is_tracer = process_is_ptraced(process),
                                  .has_glibc = process->settings.has_glibc,
                                  .limit_ns = options->max_pause_ns,
                                  .interruptions = options->interruptions,
                                  .known_interruptions =
                                      interruptions_so_far(options->interruptions)};
}

/* Returns whether to go ahead. If not, the process's facts say why. */
static bool is_within_limits(const struct scanning *scanning, struct process *process,
                             const struct scan_attempt *attempt)
{
    /* A fork would share the table. */
    bool frees_table =
        attempt->occasion == SCAN_AT_END && roster_count(scanning->lifecycle->roster) == 1;
    struct error error;

    if (scan_forecast_check(process, !attempt->request.guard, frees_table, &error))
        return true;
    process_note_scan(process->facts, error.message);
    return false;
}

/* If there is none, the process's facts say why. */
static struct pause_guard *open_guard(struct process *process)
{
    struct source *source = process->recording->source;
    struct error error;
    struct pause_guard *guard = source->operations->open_pause_guard(source, &error);

    if (!guard)
        process_note_scan(process->facts, error.message);
    return guard;
}

static bool try_scan(struct scanning *scanning, struct process *process,
                     struct scan_attempt *attempt)
{
    bool again = scan_attempt_try(attempt, scanning->lifecycle, process);

    scanning->was_interrupted |= attempt->was_interrupted;
    return again;
}

void scanning_at_exit(struct scanning *scanning, struct process *process)
{
    if (!scanning_applies_to(process))
        return;

    struct scan_attempt attempt = {request_for(process), .occasion = SCAN_AT_END};
    if (is_within_limits(scanning, process, &attempt))
        try_scan(scanning, process, &attempt);
}

void scanning_serve_exiting(struct scanning *scanning)
{
    struct lifecycle *lifecycle = scanning->lifecycle;

    while (lifecycle->exiting.count) {
        uint32_t pid = lifecycle->exiting.items[--lifecycle->exiting.count];
        struct process *process = roster_find(lifecycle->roster, pid);

        /* One that has stopped waiting may be gone, and its pid a stranger's. */
        if (!process || process->state != PROCESS_TRACED ||
            !process_status(process).is_waiting_at_exit)
            continue;

        const struct process_facts *facts = process->facts;
        scanning_at_exit(scanning, process);
        process = roster_find_traced(lifecycle->roster, facts);
        if (process)
            process->attachment->operations->allow_exit(process->attachment);
    }
}

/*
 * A search along PATH calls exec for each folder. One scan serves them all while the heap stays as
 * it is. From the second scan that took long, the process gets to run for a while before the next.
 */
void scanning_before_exec(struct scanning *scanning, struct process *process)
{
    const struct exec_scan *exec = &process->scan.exec;
    struct heap_state heap = process_heap_state(process);
    struct proc_status status;

    if (!scanning_applies_to(process) || !heap.allocations || !heap.blocks ||
        (exec->is_taken && exec->heap_changes == heap.changes) ||
        clock_now_ns() < exec->not_before_ns || !proc_read_status(process->pid, &status))
        return;

    struct scan_attempt attempt = {request_for(process), .occasion = SCAN_BEFORE_EXEC};
    if (!is_within_limits(scanning, process, &attempt))
        return;
    /* Other threads live on if the exec fails, so their system calls must not be disturbed. */
    if (status.threads > 1 && !(attempt.request.guard = open_guard(process)))
        return;
    try_scan(scanning, process, &attempt);
    pause_guard_close(attempt.request.guard);
    process = roster_find(scanning->lifecycle->roster, attempt.request.pid);
    if (process && attempt.paused_ns > BRIEF_MS * MILLISECOND_NS &&
        ++process->scan.exec.long_pauses > 1)
        process->scan.exec.not_before_ns = clock_now_ns() + REST_PER_PAUSE * attempt.paused_ns;
}

bool scanning_in_round(struct scanning *scanning, uint32_t pid, struct scan_round *round,
                       struct scan_attempt *attempt)
{
    lifecycle_drain(scanning->lifecycle, true);

    struct process *process = roster_find(scanning->lifecycle->roster, pid);
    if (!scanning_applies_to(process))
        return false;
    if (scanning->was_interrupted ||
        interruptions_so_far(process->recording->options.interruptions) >
            round->known_interruptions) {
        process_note_scan(process->facts, PAUSE_INTERRUPTED_WORDS);
        return false;
    }
    round->guard = round->guard ?: open_guard(process);
    if (!round->guard)
        return false;
    attempt->request = request_for(process);
    attempt->request.guard = round->guard;
    attempt->request.known_interruptions = round->known_interruptions;
    attempt->occasion = round->is_final ? SCAN_AT_END : SCAN_IN_PASSING;
    return (attempt->tries || is_within_limits(scanning, process, attempt)) &&
           try_scan(scanning, process, attempt);
}
