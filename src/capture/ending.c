#include "capture/ending.h"

#include "base/shortage.h"

static const char *explain_missed_scan(const struct scan_state *scan, enum ending ending)
{
    if (shortage_has_occurred())
        return SHORTAGE_WORDS;
    if (scan->is_exiting && scan->ending_call.is_among_threads)
        return "it exited while it had other threads, so making it wait could have harmed it";
    if (ending == ENDING_NONE)
        return "memtrace had let go of it";
    if (ending == ENDING_EXEC && scan->exec.is_taken)
        return "its heap changed between the scan and its exec";
    return ending == ENDING_EXEC ? "it called exec before it could be paused"
                                 : "it ended before it could be paused";
}

/* For a process that was to be scanned at its end, and has not been. */
static void settle_scan(struct process *process, enum ending ending)
{
    const struct capture_sink *sink = &process->recording->sink;
    const struct exec_scan *exec = &process->scan.exec;
    struct heap_state heap = process_heap_state(process);

    if (ending == ENDING_EXEC && exec->is_taken && exec->heap_changes == heap.changes)
        sink->confirm_scan(sink->context, process->receiver);
    else if (ending == ENDING_EXEC && (!heap.allocations || !heap.blocks))
        process_note_scan(process->facts, NULL); /* Without a block of its own, it has no leak. */
    else if (!process_scan_failure(process->facts))
        process_note_scan(process->facts, explain_missed_scan(&process->scan, ending));
}

void ending_close(struct roster *roster, struct process *process, enum ending ending, int number,
                  uint64_t time_ns)
{
    const struct capture_sink *sink = &roster->recording->sink;
    struct process *lender = roster_find(roster, process->borrowing.blind_lender_pid);
    struct process_facts *facts = process->facts;

    if (lender && lender->gaps.unseen_borrowers) {
        lender->gaps.unseen_borrowers--;
        process_send(lender, (struct event){.kind = EVENT_UNSEEN});
    }
    process_detach(process);
    if (process->state != PROCESS_WATCHED) {
        if (facts->scan_asked && facts->allocators.count && !process->scan.is_done)
            settle_scan(process, ending);
        facts->ending = ending;
        facts->ending_number = number;
        facts->end_ns = recording_relative_ns(roster->recording, time_ns);
        process_send(process,
                     (struct event){.kind = EVENT_PROCESS_ENDED, .time_ns = facts->end_ns});
        sink->end_process(sink->context, process->receiver);
    }
    roster_remove(roster, process);
}
