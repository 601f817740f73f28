#include "capture/admission.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "capture/target.h"
#include "control/supervisor.h"

enum {
    MAX_READY_DELAY_MS = 500,
};

struct process *admission_watch(struct admission *admission, uint32_t pid, struct error *error)
{
    struct source *source = admission->lifecycle->recording->source;
    struct proc_status status;

    /* In this order, an exit is either seen here or reported by the source. */
    if (source->operations->watch(source, pid) && proc_read_status(pid, &status))
        return lifecycle_add(admission->lifecycle, pid, status.parent_pid);
    if (shortage_count())
        error_set(error, SHORTAGE_WORDS);
    else
        error_set(error,
                  "process %u ended before it could be traced; give the pid of a running one", pid);
    return NULL;
}

bool admission_attach(struct admission *admission, uint32_t pid, struct error *error)
{
    struct recording *recording = admission->lifecycle->recording;
    struct process *process = admission_watch(admission, pid, error);
    uint64_t now_ns = clock_now_ns();

    if (!process)
        return false;
    if (recording->options.awaited_calls) {
        recording->role = ROLE_MATCH_TRACER;
        if (!supervisor_seize_running(pid, error))
            return error_prefix(error, "process %u: ", pid);
    }
    if (!lifecycle_trace(admission->lifecycle, process, &(struct process_origin){.time_ns = now_ns},
                         error))
        return error_prefix(error, "process %u: ", pid);

    uint64_t settled_ns =
        MIN(process->gaps.unsettled_until_ns, now_ns + MAX_READY_DELAY_MS * MILLISECOND_NS);
    admission->settled_ns = MAX(admission->settled_ns, MAX(settled_ns, now_ns));
    return true;
}

void admission_take(struct admission *admission, uint32_t pid)
{
    struct roster *roster = admission->lifecycle->roster;
    uint32_t own_pid = (uint32_t)getpid();
    struct proc_status status;
    struct error error;

    /*
     * A kernel thread has no memory of its own. It is passed over without being listed as skipped.
     */
    if (roster_find(roster, pid) || !proc_read_status(pid, &status) ||
        status.parent_pid == own_pid || !proc_find_thread(pid, 0))
        return;
    if (pid == 1 || pid == own_pid) {
        roster_skip(roster, pid,
                    pid == own_pid ? "it is memtrace itself" : "pid 1 is never probed unasked");
    } else if (!target_check_pid(pid, &error) || !admission_attach(admission, pid, &error)) {
        lifecycle_let_go(admission->lifecycle, pid);
        if (proc_find_thread(pid, 0))
            roster_skip(roster, pid, error.message);
    }
}

bool admission_step(struct admission *admission)
{
    struct lifecycle *lifecycle = admission->lifecycle;
    number_list *offered = &admission->offered;
    uint64_t start_ns = clock_now_ns();

    if (lifecycle->recording->options.selection && !offered->count)
        discovery_look(lifecycle->discovery, lifecycle->roster, offered);
    while (offered->count && clock_now_ns() - start_ns < ATTACH_SLICE_MS * MILLISECOND_NS)
        admission_take(admission, offered->items[--offered->count]);
    if (!offered->count && !admission->first_offers_settled_ns)
        admission->first_offers_settled_ns = admission->settled_ns ?: start_ns;
    return offered->count > 0;
}

bool admission_is_ready(const struct admission *admission)
{
    uint64_t ready_ns = admission->lifecycle->recording->options.takes_offers
                            ? admission->first_offers_settled_ns
                            : admission->settled_ns;

    return ready_ns && clock_now_ns() >= ready_ns;
}

void admission_free(struct admission *admission)
{
    vector_free(&admission->offered);
}
