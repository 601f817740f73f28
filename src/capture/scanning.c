/* Pauses processes, and hands them to the sink to be scanned. */
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "capture/procfs.h"
#include "capture/state.h"

enum {
    PATIENCE_MS = 2000,
    TRIES = 20,
};

static void note_failure(struct process *process, const char *reason)
{
    AUTO_FREE char *note = string_format("not scanned: %s", reason);

    string_list_add_once(&process->facts->notes, note);
}

static bool begin(struct capture *capture, struct process *process, struct inspection *inspection)
{
    *inspection =
        (struct inspection){.pid = process->pid, .started_ns = clock_now_ns(), .pagemap = -1};

    bool stopped = pause_begin(&inspection->pause, process->pid, capture_is_tracer(capture),
                               PATIENCE_MS * MILLISECOND_NS);
    VECTOR_FOR_EACH(thread, &inspection->pause.threads) {
        if (thread->stopped && !inspection->tid)
            inspection->tid = thread->tid;
    }

    AUTO_FREE char *path = string_format("/proc/%u/pagemap", inspection->tid);
    if (stopped && inspection->tid)
        inspection->pagemap = open(path, O_RDONLY | O_CLOEXEC);
    if (inspection->pause.refusal)
        note_failure(process, "ptrace was refused; detach any debugger from it");
    else if (inspection->pagemap < 0 && stopped && inspection->tid && errno == EACCES)
        note_failure(process,
                     "its pages may not be listed; run as root, or add CAP_DAC_READ_SEARCH");
    else if (inspection->pagemap < 0)
        note_failure(process, stopped ? "it was gone" : "a thread did not stop in time");
    return inspection->pagemap >= 0;
}

/* Reading the ring can end the process, so it is looked up afresh. Returns whether to try again. */
static bool try_scan(struct capture *capture, uint32_t pid, bool is_final, bool insist)
{
    struct process *process = lifecycle_find(capture, pid);
    struct inspection inspection;
    bool again = false;

    if (!process || !process->space.shared || process->scanned || !process->facts->allocators.count)
        return false;

    const struct process_facts *facts = process->facts;
    bool paused = begin(capture, process, &inspection);
    records_drain(capture, true);
    process = lifecycle_find(capture, pid);
    if (paused && process && process->facts == facts && process->space.shared) {
        process_report_drops(capture, process, process->space.shared->drops);
        again = !insist && capture->sink.is_resizing(process->receiver);
        inspection.code = &process->space.code;
        if (process->exit_call.sp && proc_is_in_call(process->exit_call.header.tid, SYS_exit_group))
            inspection.exit_call = &process->exit_call;
        inspection.is_final = is_final;
        if (!again && is_final) {
            process_silence(process);
            process->scanned = true;
        }
        if (!again)
            capture->sink.scan(capture->sink.context, process->receiver, &inspection);
    }
    inspection_release(&inspection);
    return again;
}

void scanning_at_exit(struct capture *capture, uint32_t pid)
{
    try_scan(capture, pid, true, true);
}

/* In the middle of a realloc a block's content is in no block, so such a moment is let pass. */
void capture_scan(struct capture *capture, bool is_final)
{
    VECTOR(uint32_t) pids = {0};
    struct process *process;

    /* A child that is forked from here on would inherit a ledger that has given up its blocks. */
    capture->stopped |= is_final;
    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));)
        vector_push(&pids, process->pid);
    VECTOR_FOR_EACH(pid, &pids) {
        for (int tries = 1; try_scan(capture, *pid, is_final, tries == TRIES); tries++) {
            if (capture_is_tracer(capture))
                stops_serve(capture);
            clock_sleep_ns(MILLISECOND_NS);
        }
    }
    vector_free(&pids);
}
