#include "capture/discovery.h"

#include "base/clock.h"
#include "proc/cgroup.h"
#include "proc/family.h"

enum {
    COMM_SIZE = 16,  /* the kernel keeps this much of a name, with its NUL */
    ROUND_MS = 1000, /* after which every name is read again */
};

struct sighting {
    uint64_t pid;
    uint64_t since_ns;
    uint64_t seen_ns;
    char judged_comm[COMM_SIZE]; /* it is judged again under another name */
    bool is_judged;
};

static bool is_selected(const struct selection *selection, const char *comm)
{
    VECTOR_FOR_EACH(name, &selection->comms) {
        if (strncmp(*name, comm, COMM_SIZE - 1) == 0)
            return true;
    }
    return !selection->comms.count;
}

static void judge(struct sighting *sighting, const struct roster *roster, number_list *found)
{
    uint32_t pid = (uint32_t)sighting->pid;
    AUTO_FREE char *comm = proc_read_comm(pid);

    if (!comm || (sighting->is_judged && strncmp(comm, sighting->judged_comm, COMM_SIZE - 1) == 0))
        return;

    bool is_wanted =
        is_selected(roster->recording->options.selection, comm) && !roster_find(roster, pid);

    /* A vfork child's probes would be its parent's. */
    if (is_wanted && proc_borrows_memory(pid))
        return;
    snprintf(sighting->judged_comm, sizeof(sighting->judged_comm), "%s", comm);
    sighting->is_judged = true;
    if (is_wanted)
        vector_push(found, pid);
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

static void take_turn(struct discovery *discovery, const struct roster *roster, uint64_t now_ns,
                      number_list *found)
{
    const char *cgroup = roster->recording->options.selection->cgroup;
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
            judge(sighting, roster, found);
    }
    forget_the_gone(discovery, now_ns);
    vector_free(&pids);
}

void discovery_look(struct discovery *discovery, const struct roster *roster, number_list *found)
{
    uint64_t now_ns = clock_now_ns();

    if (now_ns < discovery->next_turn_ns)
        return;
    take_turn(discovery, roster, now_ns, found);
    discovery->next_turn_ns = now_ns + DISCOVERY_TURN_MS * MILLISECOND_NS;
}

void discovery_note_exec(struct discovery *discovery, uint32_t pid)
{
    struct sighting *sighting = word_map_find(&discovery->sightings, pid);

    if (sighting) {
        *sighting = (struct sighting){pid, clock_now_ns(), sighting->seen_ns, .is_judged = false};
        discovery->has_young = true;
    }
}

void discovery_free(struct discovery *discovery)
{
    word_map_free(&discovery->sightings);
}
