#include "capture/scan_attempt.h"

#include "base/shortage.h"
#include "capture/paused_image.h"

enum {
    MAX_TRIES = 20,
    GENTLE_ESCAPES = 2, /* after these, a pause interrupts the threads that it cannot hold */
    MAX_ESCAPES = 6,
};

static bool has_tries_left(const struct scan_attempt *attempt)
{
    return attempt->tries < MAX_TRIES && attempt->escapes < MAX_ESCAPES;
}

static void end_recording(struct process *process)
{
    process_silence(process);
    process->scan.is_done = true;
}

/* Fails if what the sink has read is worthless. */
static bool read_process(const struct scan_attempt *attempt, struct process *process,
                         struct pause *pause, struct process_image *image, struct error *error)
{
    const struct capture_sink *sink = &process->recording->sink;
    bool may_repeat = pause_may_be_escaped(pause) && has_tries_left(attempt);
    struct scan_request request = {{image, &process->scan.side_stacks, &process->scan.fork_locals},
                                   attempt->occasion,
                                   attempt->occasion == SCAN_AT_END && !may_repeat};

    process_count_drops(process);
    scan_state_complete_threads(&process->scan, attempt->occasion, &image->threads);
    if (request.is_last_try)
        end_recording(process);
    sink->read_memory(sink->context, process->receiver, &request);
    free(process->facts->unread);
    process->facts->unread = string_copy(image->unread);
    return paused_image_confirm(image, pause, error);
}

static void note_reading(struct process *process, enum scan_occasion occasion, bool is_whole)
{
    struct exec_scan *exec = &process->scan.exec;

    if (is_whole && occasion == SCAN_AT_END)
        end_recording(process);
    exec->is_taken = is_whole && occasion == SCAN_BEFORE_EXEC;
    if (exec->is_taken)
        exec->heap_changes = process_heap_state(process).changes;
}

/*
 * The tracee stops of a command that is starting, of an exec and of a match are left to
 * supervision.
 */
static bool has_only_idle_stops(const struct process *process)
{
    return process->recording->is_announced && !process->recording->match_tid &&
           !process->startup.hold_was_blocked && !process->startup.checks_leaks &&
           !process->scan.exec.is_awaited;
}

bool scan_attempt_try(struct scan_attempt *attempt, struct lifecycle *lifecycle,
                      struct process *process)
{
    const struct capture_sink *sink = &lifecycle->recording->sink;
    struct process_facts *facts = process->facts;
    unsigned shortages = shortage_count();
    struct error error;

    attempt->request.insists = attempt->escapes >= GENTLE_ESCAPES ||
                               (attempt->request.guard && attempt->request.guard->cannot_hold);
    attempt->request.spent_ns = attempt->paused_ns;
    attempt->tries++;

    struct pause *pause = pause_begin(&attempt->request);
    struct process_image *image = paused_image_open(pause, process->pid, &process->space.code,
                                                    !attempt->request.guard, &error);
    if (image || attempt->request.is_tracer)
        lifecycle_drain(lifecycle, true);
    process = roster_find_traced(lifecycle->roster, facts);

    /* In the middle of a realloc a block's content is in no block, so such a moment is let pass. */
    bool again = image && process && attempt->tries < MAX_TRIES && attempt->request.guard &&
                 process_heap_state(process).is_resizing;
    bool is_read = image && process && !again;
    bool is_whole = is_read ? read_process(attempt, process, pause, image, &error) : image != NULL;
    if (shortage_count() != shortages)
        is_whole = error_set(&error, SHORTAGE_WORDS);
    if (is_read)
        note_reading(process, attempt->occasion, is_whole);

    enum pause_state state = is_whole ? PAUSE_IN_EFFECT : pause_check(pause);
    attempt->was_interrupted |= state == PAUSE_INTERRUPTED;
    attempt->escapes += state == PAUSE_ESCAPED;
    if (state == PAUSE_ESCAPED || state == PAUSE_LENT)
        again = process && !process->scan.is_done && has_tries_left(attempt);

    attempt->paused_ns +=
        pause_end(pause, attempt->request.guard && process && has_only_idle_stops(process));
    live_image_close(image);
    process_note_scan(facts, is_whole ? NULL : error.message);
    if (is_read)
        sink->conclude_scan(sink->context, process->receiver, is_whole, attempt->paused_ns);
    return again;
}
