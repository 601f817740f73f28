/*
 * Finds the processes that a selection means, now and later. It looks at /proc on a timer:
 * attaching holds up every fork on the machine, so a process must have lived for one turn to be
 * worth it.
 */
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/state.h"
#include "capture/target.h"
#include "proc/cgroup.h"

enum {
    TURN_MS = 50,
    ROUND_MS = 1000, /* after which every name is read again */
    ATTACH_SLICE_MS = 20,
    MAX_SKIPPED = 1024,
};

struct sighting {
    uint64_t pid;
    uint64_t since_ns;
    uint64_t seen_ns;
    char judged_comm[WIRE_COMM_SIZE]; /* it is judged again under another name */
    bool is_judged;
};

void discovery_skip(struct capture *capture, uint32_t pid, const char *reason)
{
    char *comm = proc_read_comm(pid);

    if (comm && capture->discovery.skipped.count < MAX_SKIPPED) {
        vector_push(&capture->discovery.skipped,
                    (struct skipped_process){pid, comm, string_copy(reason)});
        return;
    }
    capture->discovery.unlisted += comm != NULL;
    free(comm);
}

static bool is_selected(const struct selection *selection, const char *comm)
{
    VECTOR_FOR_EACH(name, &selection->comms) {
        if (strncmp(*name, comm, WIRE_COMM_SIZE - 1) == 0)
            return true;
    }
    return !selection->comms.count;
}

/* A vfork child runs in its parent's memory, and its probes would be the parent's. */
static bool borrows_memory(uint32_t pid)
{
    struct proc_status status;

    return proc_read_status(pid, &status) &&
           syscall(SYS_kcmp, pid, status.parent_pid, KCMP_VM, 0, 0) == 0;
}

static void judge(struct capture *capture, struct sighting *sighting)
{
    uint32_t pid = (uint32_t)sighting->pid;
    AUTO_FREE char *comm = proc_read_comm(pid);

    if (!comm ||
        (sighting->is_judged && strncmp(comm, sighting->judged_comm, WIRE_COMM_SIZE - 1) == 0))
        return;

    bool is_wanted = is_selected(capture->options.selection, comm) && !lifecycle_find(capture, pid);

    if (is_wanted && borrows_memory(pid))
        return;
    snprintf(sighting->judged_comm, sizeof(sighting->judged_comm), "%s", comm);
    sighting->is_judged = true;
    if (is_wanted)
        capture_offer(capture, pid);
}

static void forget_the_gone(struct discovery *discovery, uint64_t now_ns)
{
    number_list gone = {0};

    WORD_MAP_FOR_EACH(sighting, &discovery->sightings) {
        if (sighting->seen_ns != now_ns)
            vector_push(&gone, (uint32_t)sighting->pid);
    }
    VECTOR_FOR_EACH(pid, &gone)
        word_map_remove(&discovery->sightings, word_map_find(&discovery->sightings, *pid));
    vector_free(&gone);
}

static void look(struct capture *capture, uint64_t now_ns)
{
    struct discovery *discovery = &capture->discovery;
    const char *cgroup = capture->options.selection->cgroup;
    bool is_first = !discovery->round_ns;
    bool is_round = now_ns - discovery->round_ns >= ROUND_MS * MILLISECOND_NS || is_first;
    uint32_t last_pid = proc_last_pid();

    if (!is_round && !cgroup && !discovery->has_young && last_pid == discovery->last_pid)
        return;

    number_list pids = cgroup ? cgroup_list_processes(cgroup) : proc_list_processes();

    discovery->last_pid = last_pid;
    discovery->round_ns = is_round ? now_ns : discovery->round_ns;
    discovery->has_young = false;
    VECTOR_FOR_EACH(pid, &pids) {
        struct sighting *sighting = word_map_obtain(&discovery->sightings, *pid);
        bool is_new = !sighting->seen_ns;

        sighting->since_ns = is_new && !is_first ? now_ns : sighting->since_ns;
        sighting->seen_ns = now_ns;

        bool is_young = now_ns - sighting->since_ns < ROUND_MS * MILLISECOND_NS;

        discovery->has_young |= is_young;
        if (is_first || (!is_new && (is_young || is_round)))
            judge(capture, sighting);
    }
    forget_the_gone(discovery, now_ns);
    vector_free(&pids);
}

void discovery_note_exec(struct capture *capture, uint32_t pid)
{
    struct sighting *sighting = word_map_find(&capture->discovery.sightings, pid);

    if (sighting) {
        *sighting = (struct sighting){pid, clock_now_ns(), sighting->seen_ns, .is_judged = false};
        capture->discovery.has_young = true;
    }
}

void capture_offer(struct capture *capture, uint32_t pid)
{
    vector_push(&capture->discovery.offered, pid);
}

/* Kernel threads have no memory of their own, and are not listed. */
static void take_offer(struct capture *capture, uint32_t pid)
{
    struct proc_status status;
    struct error error;

    if (lifecycle_find(capture, pid) || !proc_read_status(pid, &status) ||
        status.parent_pid == (uint32_t)getpid() || !proc_find_thread(pid, 0))
        return;
    if (pid == 1 || pid == (uint32_t)getpid()) {
        discovery_skip(capture, pid,
                       pid == (uint32_t)getpid() ? "it is memtrace itself"
                                                 : "pid 1 is never probed unasked");
    } else if (!target_check_pid(pid, &error) || !capture_attach(capture, pid, &error)) {
        lifecycle_let_go(capture, pid);
        if (proc_find_thread(pid, 0))
            discovery_skip(capture, pid, error.message);
    }
}

bool discovery_step(struct capture *capture)
{
    struct discovery *discovery = &capture->discovery;
    uint64_t now_ns = clock_now_ns();

    if (capture->options.selection && !discovery->offered.count &&
        now_ns >= discovery->next_turn_ns) {
        look(capture, now_ns);
        discovery->next_turn_ns = now_ns + TURN_MS * MILLISECOND_NS;
    }
    while (discovery->offered.count && clock_now_ns() - now_ns < ATTACH_SLICE_MS * MILLISECOND_NS)
        take_offer(capture, discovery->offered.items[--discovery->offered.count]);
    if (!discovery->offered.count && !discovery->ready_ns)
        discovery->ready_ns = capture->ready_ns ?: now_ns;
    return discovery->offered.count > 0;
}

uint64_t discovery_tick_ms(const struct capture *capture)
{
    return capture->options.selection ? TURN_MS : UINT64_MAX;
}

const skipped_list *capture_skipped(const struct capture *capture)
{
    return &capture->discovery.skipped;
}

void discovery_free(struct discovery *discovery)
{
    word_map_free(&discovery->sightings);
    vector_free(&discovery->offered);
    skipped_list_free(&discovery->skipped);
}
