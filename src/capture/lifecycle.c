/*
 * Keeps the set of processes in step with their forks, execs and exits. These arrive in the ring,
 * in order with the calls, whether or not the processes are ptraced.
 */
#include <sys/wait.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "base/units.h"
#include "capture/state.h"

struct process *lifecycle_find(const struct capture *capture, uint32_t pid)
{
    const struct known_process *known = pid ? word_map_find(&capture->processes, pid) : NULL;

    return known ? known->process : NULL;
}

struct process *lifecycle_next(const struct capture *capture, size_t *cursor)
{
    const struct known_process *known = word_map_next(&capture->processes, cursor);

    return known ? known->process : NULL;
}

static const char *explain_missed_scan(const struct process *process, enum ending ending)
{
    if (shortage_has_occurred())
        return SHORTAGE_WORDS;
    if (process->is_exiting && process->ending_call.header.flags & WIRE_AMONG_THREADS)
        return "it exited while it had other threads, so making it wait could have harmed it";
    if (ending == ENDING_NONE)
        return "memtrace had let go of it";
    if (ending == ENDING_EXEC && process->has_exec_scan)
        return "its heap changed between the scan and its exec";
    return ending == ENDING_EXEC ? "it called exec before it could be paused"
                                 : "it ended before it could be paused";
}

/* Without a block of its own, a program that is replaced has no leak to hide. */
static void settle_scan(struct capture *capture, struct process *process, enum ending ending)
{
    struct heap_state heap = capture->sink.heap_state(process->receiver);
    bool is_current = process->has_exec_scan && process->changes_at_exec_scan == heap.changes;

    if (ending == ENDING_EXEC && is_current)
        capture->sink.confirm_scan(capture->sink.context, process->receiver);
    else if (ending == ENDING_EXEC && (!heap.allocations || !heap.blocks))
        process_note_scan(process->facts, NULL);
    else if (!process_scan_failure(process->facts))
        process_note_scan(process->facts, explain_missed_scan(process, ending));
}

static void end_process(struct capture *capture, struct process *process, enum ending ending,
                        int number, uint64_t time_ns)
{
    struct process *lender = lifecycle_find(capture, process->lender_pid);
    struct process_facts *facts = process->facts;

    if (lender && lender->unseen_borrowers) {
        lender->unseen_borrowers--;
        process_send(capture, lender, (struct event){.kind = EVENT_UNSEEN});
    }
    process_unprobe(capture, process);
    if (facts && facts->scan_asked && facts->allocators.count && !process->scanned)
        settle_scan(capture, process, ending);
    if (facts) {
        facts->ending = ending;
        facts->ending_number = number;
        facts->end_ns = capture_relative_ns(capture, time_ns);
        process_send(capture, process,
                     (struct event){.kind = EVENT_PROCESS_ENDED, .time_ns = facts->end_ns});
        capture->sink.end_process(capture->sink.context, process->receiver);
    }
    word_map_remove(&capture->processes, word_map_find(&capture->processes, process->pid));
    free(process);
}

struct process *lifecycle_add(struct capture *capture, uint32_t pid, uint32_t parent_pid)
{
    struct process *stale = lifecycle_find(capture, pid);

    if (stale)
        end_process(capture, stale, ENDING_UNKNOWN, 0, clock_now_ns());

    struct known_process *known = word_map_obtain(&capture->processes, pid);
    known->process = memory_zeroed(1, sizeof(struct process));
    known->process->pid = known->process->anchor = pid;
    known->process->parent_pid = parent_pid;
    return known->process;
}

static void apply_fork(struct capture *capture, const struct wire_lifecycle *record,
                       struct process_origin *origin)
{
    struct process *child = lifecycle_add(capture, record->pid, record->detail);
    struct error ignored;

    origin->parent = lifecycle_find(capture, record->detail);
    child->is_released = origin->parent && origin->parent->is_released;
    /* The child inherits the ledger, and with it whatever is missing from it. */
    if (origin->parent)
        process_count_drops(capture, origin->parent);
    if (record->header.type == WIRE_FORKED)
        process_trace(capture, child, origin, &ignored);
    else if (origin->parent)
        process_lend(capture, origin->parent, child);
    child->is_borrower = record->header.type == WIRE_VFORKED;
}

static void apply_exec(struct capture *capture, struct process *process,
                       const struct process_origin *origin)
{
    uint32_t pid = process->pid;
    uint32_t parent_pid = process->parent_pid;
    /* A selection judges the new program for itself. */
    bool is_unwanted =
        (process->is_borrower || capture->options.takes_offers) && !capture->options.follow;
    bool is_released = process->is_released;
    bool is_first = capture->options.launches && !capture->facts.count;
    struct error error;

    end_process(capture, process, ENDING_EXEC, 0, origin->time_ns);
    if (is_unwanted || capture->stopped) {
        programs_unwatch(capture->programs, pid);
        discovery_note_exec(capture, pid);
        return;
    }
    process = lifecycle_add(capture, pid, parent_pid);
    process->is_released = is_released;
    if (!process_trace(capture, process, origin, &error) && is_first) {
        capture->failed = true;
        capture->failure = error;
    }
}

void lifecycle_apply(struct capture *capture, const struct wire_lifecycle *record)
{
    struct process *process = lifecycle_find(capture, record->pid);
    char comm[WIRE_COMM_SIZE + 1] = "";
    struct process_origin origin = {
        .comm = comm, .parent_tid = record->header.tid, .time_ns = record->time_ns};
    int status = (int)record->detail;

    memcpy(comm, record->comm, WIRE_COMM_SIZE);
    if (record->header.type == WIRE_FORKED || record->header.type == WIRE_VFORKED) {
        if (!capture->stopped)
            apply_fork(capture, record, &origin);
        return;
    }
    if (!process)
        return;
    if (record->header.type == WIRE_EXECED)
        apply_exec(capture, process, &origin);
    else if (record->header.type == WIRE_EXITED)
        end_process(capture, process, WIFSIGNALED(status) ? ENDING_SIGNAL : ENDING_CODE,
                    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), record->time_ns);
    else if (record->detail == process->anchor)
        process_change_anchor(capture, process, false);
}

static void let_go(struct capture *capture, struct process *process)
{
    programs_unwatch(capture->programs, process->pid);
    if (process->facts)
        process->facts->was_let_go = true;
    end_process(capture, process, ENDING_NONE, 0, clock_now_ns());
}

void lifecycle_let_go(struct capture *capture, uint32_t pid)
{
    const struct process *before = lifecycle_find(capture, pid);
    const struct process_facts *facts = before ? before->facts : NULL;

    records_drain(capture, true);

    struct process *process = lifecycle_find(capture, pid);
    if (!process || !facts || process->facts != facts)
        return;
    let_go(capture, process);
}

void lifecycle_run_out(struct capture *capture)
{
    AUTO_FREE char *cause =
        budget_state() == BUDGET_AT_LIMIT
            ? string_format("memtrace reached its limit of %s; raise --max-memory",
                            format_size(budget_limit()).text)
            : string_copy("the system refused memtrace more memory; raise `ulimit -v`");
    AUTO_FREE char *note = string_format(
        "no longer traced after %s, when %s%s", format_duration(capture_elapsed_ns(capture)).text,
        cause, capture->options.sample_interval ? "" : ", or use --sample");
    VECTOR(struct process *) all = {0};
    struct process *process;

    capture->stopped = capture->has_run_out = true;
    vector_push(&capture->notices, string_format("recording has stopped: %s", cause));
    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));)
        vector_push(&all, process);
    VECTOR_FOR_EACH(each, &all) {
        if ((*each)->facts)
            string_list_add_once(&(*each)->facts->notes, note);
        let_go(capture, *each);
    }
    vector_free(&all);
}

/* BPF ends the watch at an exit even when the ring has no room to say so. */
void lifecycle_find_lost_exits(struct capture *capture)
{
    VECTOR(uint32_t) gone = {0};
    struct process *process;

    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));) {
        if (!programs_is_watching(capture->programs, process->pid))
            vector_push(&gone, process->pid);
    }
    records_drain(capture, true);
    VECTOR_FOR_EACH(pid, &gone) {
        process = lifecycle_find(capture, *pid);
        if (process && !programs_is_watching(capture->programs, *pid))
            end_process(capture, process, ENDING_UNKNOWN, 0, clock_now_ns());
    }
    vector_free(&gone);
}

void lifecycle_free(struct capture *capture)
{
    struct process *process;

    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));)
        free(process);
    word_map_free(&capture->processes);
}
