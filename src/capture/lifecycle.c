#include "capture/lifecycle.h"

#include <sys/param.h>
#include <sys/wait.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "base/units.h"
#include "capture/calls.h"
#include "capture/ending.h"
#include "capture/generated_names.h"
#include "capture/residence.h"
#include "capture/skipping.h"

enum {
    RECORDS_PER_TURN = 1 << 17 /* so that a full buffer does not hold up a stop or the end */
};

struct process *lifecycle_add(struct lifecycle *lifecycle, uint32_t pid, uint32_t parent_pid)
{
    struct process *stale = roster_find(lifecycle->roster, pid);

    if (stale)
        ending_close(lifecycle->roster, stale, ENDING_UNKNOWN, 0, clock_now_ns());
    return roster_add(lifecycle->roster, pid, parent_pid);
}

bool lifecycle_trace(struct lifecycle *lifecycle, struct process *process,
                     const struct process_origin *origin, struct error *error)
{
    unsigned shortages = shortage_count();

    if (skipping_decide(lifecycle->roster, lifecycle->probing, process, origin))
        return true;
    if (!roster_list(lifecycle->roster, process, origin, error))
        return false;

    bool is_traced = probing_attach(lifecycle->probing, process, origin->parent, shortages, error);
    generated_names_begin(process, origin->parent);
    residence_sample(process);
    return is_traced;
}

static void let_go(struct lifecycle *lifecycle, struct process *process)
{
    struct source *source = lifecycle->recording->source;

    source->operations->unwatch(source, process->pid);
    if (process->state != PROCESS_WATCHED)
        process->facts->was_let_go = true;
    ending_close(lifecycle->roster, process, ENDING_NONE, 0, clock_now_ns());
}

/* The events that are still to come then find no process, and are skipped. */
static void run_out_of_memory(struct lifecycle *lifecycle)
{
    struct recording *recording = lifecycle->recording;
    AUTO_FREE char *cause =
        budget_state() == BUDGET_AT_LIMIT
            ? string_format("memtrace reached its limit of %s; raise --max-memory",
                            format_size(budget_limit()).text)
            : string_copy("the system refused memtrace more memory; raise `ulimit -v`");
    AUTO_FREE char *note =
        string_format("no longer traced after %s, when %s%s",
                      format_duration(recording_elapsed_ns(recording)).text, cause,
                      recording->options.sample_interval ? "" : ", or use --sample");
    number_list pids = roster_list_pids(lifecycle->roster);

    recording->is_closing = lifecycle->has_run_out = true;
    recording_notice(recording, string_format("recording has stopped: %s", cause));
    VECTOR_FOR_EACH(pid, &pids) {
        struct process *process = roster_find(lifecycle->roster, *pid);

        if (process->state != PROCESS_WATCHED)
            string_list_add_once(&process->facts->notes, note);
        let_go(lifecycle, process);
    }
    vector_free(&pids);
}

static void check_budget(struct lifecycle *lifecycle)
{
    if (budget_state() != BUDGET_OPEN && !lifecycle->has_run_out && roster_count(lifecycle->roster))
        run_out_of_memory(lifecycle);
}

/* Without its gate, a command that has yet to run would do so wholly unseen. */
static void take_libraries(void *context, void *attached, const struct library_change *change)
{
    struct lifecycle *lifecycle = context;
    const struct recording *recording = lifecycle->recording;
    struct process *process = attached;
    struct error error;

    if (!process->scan.is_done &&
        !probing_change_libraries(lifecycle->probing, process, change, &error) &&
        recording->options.lacks_bpf && recording->options.launches && !recording->is_announced) {
        lifecycle->has_failed = true;
        lifecycle->failure = error;
    }
}

/*
 * Delivers the records of the pid's gate up to a number. The process may end meanwhile. Inside an
 * event of the source the recording cannot stop, so there what does not fit the budget is dropped.
 */
static void read_gate(struct lifecycle *lifecycle, uint32_t pid, uint64_t order, bool may_stop)
{
    struct process *process = roster_find(lifecycle->roster, pid);
    struct recorder *recorder = process ? process->gating.recorder : NULL;
    struct reader *reader = recorder ? recorder_reader(recorder) : NULL;
    uint64_t mark = reader ? MIN(reader_mark(reader), order) : 0;

    while (reader) {
        if (!may_stop && budget_state() != BUDGET_OPEN && mark > reader->merge.taken) {
            reader_send_gap(reader, mark - reader->merge.taken);
            break;
        }

        bool goes_on = reader_deliver(reader, mark);

        if (!goes_on)
            process_check_recorder(process, false);
        if (reader->has_change) {
            struct library_change change = reader_take_change(reader);

            if (lifecycle->recording->options.lacks_bpf)
                take_libraries(lifecycle, process, &change);
            vector_free(&change.libraries);
        }
        if (may_stop)
            check_budget(lifecycle);
        process = roster_find(lifecycle->roster, pid);
        if (!goes_on || !process || process->gating.recorder != recorder)
            break;
    }
}

/* Shells call malloc between vfork and exec, and the parent frees the block later. */
static void lend_heap(struct process *lender, struct process *borrower)
{
    if (lender->state != PROCESS_TRACED ||
        lender->attachment->operations->lend(lender->attachment, borrower->pid,
                                             process_is_supervised(lender)))
        return;
    borrower->borrowing.blind_lender_pid = lender->pid;
    lender->gaps.unseen_borrowers++;
}

static void take_fork(void *context, const struct lifecycle_event *fork)
{
    struct lifecycle *lifecycle = context;
    struct proc_status status;
    struct error ignored;

    if (lifecycle->recording->is_closing)
        return;
    read_gate(lifecycle, fork->parent_pid, fork->gate_order, false);

    struct process *child = lifecycle_add(lifecycle, fork->pid, fork->parent_pid);
    struct process *parent = roster_find(lifecycle->roster, fork->parent_pid);
    child->is_released = parent && parent->is_released;
    child->borrowing.is_borrower = fork->shares_memory;
    /* The child inherits the ledger, and with it whatever is missing from it. */
    if (parent)
        process_count_drops(parent);
    if (fork->shares_memory) {
        if (parent)
            lend_heap(parent, child);
        return;
    }

    struct process_origin origin = {fork->comm, fork->is_late ? NULL : parent, fork->tid,
                                    fork->time_ns};
    lifecycle_trace(lifecycle, child, &origin, &ignored);
    /* The parent's other threads have run on since, and their frees are none of the child's. */
    if (fork->gate_order == GATE_ORDER_NOW && child->state != PROCESS_WATCHED &&
        proc_read_status(fork->parent_pid, &status) && status.threads > 1)
        process_send(child, (struct event){.kind = EVENT_UNSEEN});
}

static void take_exec(void *context, const struct lifecycle_event *exec)
{
    struct lifecycle *lifecycle = context;
    struct recording *recording = lifecycle->recording;
    struct error error;

    read_gate(lifecycle, exec->pid, GATE_ORDER_NOW, false);

    struct process *process = roster_find(lifecycle->roster, exec->pid);
    if (!process)
        return;

    /*
     * Without --follow, a child's program is not traced, and a selection judges a new one for
     * itself.
     */
    bool is_unwanted = (process->borrowing.is_borrower || recording->options.takes_offers) &&
                       !recording->options.follow;
    bool is_command =
        recording->options.launches && !lifecycle->roster->facts.count && !recording->is_announced;
    bool is_released = process->is_released;
    uint32_t parent_pid = process->parent_pid;

    generated_names_conclude(process);
    ending_close(lifecycle->roster, process, ENDING_EXEC, 0, exec->time_ns);
    if (is_unwanted || recording->is_closing) {
        recording->source->operations->unwatch(recording->source, exec->pid);
        discovery_note_exec(lifecycle->discovery, exec->pid);
        return;
    }
    process = roster_add(lifecycle->roster, exec->pid, parent_pid);
    process->is_released = is_released;

    struct process_origin origin = {.comm = exec->comm, .time_ns = exec->time_ns};
    if (!lifecycle_trace(lifecycle, process, &origin, &error) && is_command) {
        lifecycle->has_failed = true;
        lifecycle->failure = error;
    }
}

static void take_exit(void *context, const struct lifecycle_event *exit)
{
    struct lifecycle *lifecycle = context;
    int status = exit->wait_status;

    read_gate(lifecycle, exit->pid, GATE_ORDER_NOW, false);

    struct process *process = roster_find(lifecycle->roster, exit->pid);
    if (process)
        generated_names_conclude(process);
    if (process && exit->lacks_status)
        ending_close(lifecycle->roster, process,
                     process->scan.is_exiting ? ENDING_CODE : ENDING_UNKNOWN,
                     process->scan.exit_code, exit->time_ns);
    else if (process)
        ending_close(lifecycle->roster, process, WIFSIGNALED(status) ? ENDING_SIGNAL : ENDING_CODE,
                     WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), exit->time_ns);
}

static void take_anchor_exit(void *context, uint32_t pid, uint32_t tid)
{
    struct lifecycle *lifecycle = context;
    struct process *process = roster_find(lifecycle->roster, pid);

    if (process && process->anchor == tid)
        process_change_anchor(process, false);
}

static void note_refused_ptrace(struct process *process)
{
    static const char advice[] = "was refused ptrace, since memtrace ptraces the command and its "
                                 "children; add --no-follow --no-scan, or attach with -p";

    process_warn(process, TOPIC_REFUSED_PTRACE, advice);
}

static void take_milestone(void *context, void *attached, const struct milestone *milestone)
{
    struct lifecycle *lifecycle = context;
    struct process *process = attached;

    if (process->scan.is_done)
        return;
    scan_state_note(&process->scan, milestone, process->facts);
    if (milestone->kind == MILESTONE_LAST_CALL)
        vector_push(&lifecycle->exiting, process->pid);
    if (milestone->kind == MILESTONE_PTRACE_REFUSED)
        note_refused_ptrace(process);
}

struct source_host lifecycle_host(struct lifecycle *lifecycle)
{
    return (struct source_host){.context = lifecycle,
                                .event = calls_take_event,
                                .prefetch = calls_prefetch,
                                .reach = calls_reach,
                                .milestone = take_milestone,
                                .libraries = take_libraries,
                                .forked = take_fork,
                                .execed = take_exec,
                                .exited = take_exit,
                                .anchor_exited = take_anchor_exit};
}

/*
 * The gates are marked first, so the source has all that came before their records. Each event of
 * the source's has the gate's earlier ones delivered, and the rest follows at the end.
 */
void lifecycle_drain(struct lifecycle *lifecycle, bool is_patient)
{
    struct recording *recording = lifecycle->recording;
    struct source *source = recording->source;
    number_list gated = {0};

    lifecycle->is_behind = false;
    VECTOR_FOR_EACH(each, &recording->gated) {
        struct reader *reader = recorder_reader((*each)->gating.recorder);
        uint64_t end = reader_mark(reader);

        (*each)->gating.mark = is_patient ? end : MIN(end, reader->merge.taken + RECORDS_PER_TURN);
        lifecycle->is_behind |= (*each)->gating.mark < end;
        vector_push(&gated, (*each)->pid);
    }

    uint64_t mark = source->operations->mark(source);
    generated_names_begin_turn(lifecycle->roster);
    do
        check_budget(lifecycle);
    while (source->operations->deliver(source, mark, is_patient));
    for (size_t i = 0; i < gated.count && source->operations->has_delivered(source, mark); i++) {
        const struct process *process = roster_find(lifecycle->roster, gated.items[i]);

        if (process)
            read_gate(lifecycle, process->pid, process->gating.mark, true);
    }
    vector_free(&gated);
    if (!lifecycle->is_behind && source->operations->has_delivered(source, mark))
        lifecycle->has_doubts = generated_names_end_turn(lifecycle->roster);
}

void lifecycle_let_go(struct lifecycle *lifecycle, uint32_t pid)
{
    const struct process *before = roster_find(lifecycle->roster, pid);
    const struct process_facts *facts = before ? before->facts : NULL;

    lifecycle_drain(lifecycle, true);

    /* By now the pid may run another program, which has other facts. */
    struct process *process = roster_find(lifecycle->roster, pid);
    if (process && facts && process->facts == facts)
        let_go(lifecycle, process);
}

/* The source ends the watch at an exit even when it has no room to say so. */
void lifecycle_find_lost_exits(struct lifecycle *lifecycle)
{
    struct source *source = lifecycle->recording->source;
    number_list gone = {0};
    struct process *process;

    if (!source->operations->figures(source).lost_lifecycle_events)
        return;
    for (size_t cursor = 0; (process = roster_next(lifecycle->roster, &cursor));) {
        if (!source->operations->is_watching(source, process->pid))
            vector_push(&gone, process->pid);
    }
    lifecycle_drain(lifecycle, true);
    VECTOR_FOR_EACH(pid, &gone) {
        process = roster_find(lifecycle->roster, *pid);
        if (process && !source->operations->is_watching(source, *pid))
            ending_close(lifecycle->roster, process, ENDING_UNKNOWN, 0, clock_now_ns());
    }
    vector_free(&gone);
}

void lifecycle_free(struct lifecycle *lifecycle)
{
    vector_free(&lifecycle->exiting);
}
