/* Decides which processes of a selection get an object's probes from a set. */
#include <errno.h>

#include "base/clock.h"
#include "capture/state.h"
#include "source/uprobes/tracefs.h"

enum {
    /* Multi links are quicker to place and to remove, and a few of them cost a hit little. */
    MAX_MULTI_LINKED = 8,
    MAX_FAILURES = 3,
    /* While a set is taken down, the kernel lets no process join another. */
    LINGER_MS = 2000,
};

void sharing_begin(struct capture *capture)
{
    struct sharing *sharing = &capture->sharing;
    struct uprobe_programs unused;

    sharing->tracefs = tracefs_open();
    if (sharing->tracefs < 0)
        return;
    tracefs_sweep(sharing->tracefs);
    /* Later, loading them would keep the ring waiting. */
    programs_for_links(capture->programs, true, &unused);
}

static bool is_crowded(const struct capture *capture, const struct object *object)
{
    const struct process *process;
    size_t count = 0;

    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));)
        count += process_has_probed(process, object);
    return count >= (capture->programs->multi_links ? MAX_MULTI_LINKED : 1);
}

static struct shared_object *find_or_create(struct capture *capture, struct object *object)
{
    struct sharing *sharing = &capture->sharing;
    struct shared_object *vacant = NULL;

    for (struct shared_object *each = sharing->objects; each < sharing->objects + WIRE_MAX_SETS;
         each++) {
        if (each->object == object)
            return each;
        vacant = vacant ?: each->set ? NULL : each;
    }
    if (!vacant || sharing->failures >= MAX_FAILURES || !is_crowded(capture, object))
        return NULL;
    vacant->object = object;
    vacant->left_ns = clock_now_ns();
    vacant->set = probe_set_create(capture->programs, sharing->tracefs, object,
                                   (uint32_t)(vacant - sharing->objects));
    return vacant;
}

static void retire(struct shared_object *shared)
{
    shared->object = NULL;
    probe_set_retire(shared->set);
}

/* A set has no semaphores, and knows one ticket of each process. */
static bool may_share(const struct process *process, struct object *object)
{
    const struct probe_plan *plan = probe_plan_for(object);

    return !plan->is_annotated && !plan->gate_state && process->facts->sampler != SAMPLER_GATE &&
           !process->space.shared->previous_ticket;
}

bool sharing_join(struct capture *capture, struct process *process, struct object *object)
{
    struct sharing *sharing = &capture->sharing;
    struct shared_object *shared = sharing->tracefs >= 0 && may_share(process, object)
                                       ? find_or_create(capture, object)
                                       : NULL;

    if (!shared)
        return false;

    struct wire_member member = {process->space.shared->ticket,
                                 process->sets | 1U << (shared - sharing->objects)};
    if (probe_set_admit(shared->set, process->anchor, &process->links) &&
        programs_set_member(capture->programs, process->pid, member)) {
        process->sets = member.sets;
        shared->members++;
        return true;
    }
    if (!shared->members && errno != ESRCH) {
        sharing->failures++;
        retire(shared);
    }
    return false;
}

void sharing_leave(struct capture *capture, struct process *process)
{
    if (process->sets)
        programs_remove_member(capture->programs, process->pid);
    for (; process->sets; process->sets &= process->sets - 1) {
        struct shared_object *shared = &capture->sharing.objects[__builtin_ctz(process->sets)];

        shared->members--;
        shared->left_ns = clock_now_ns();
    }
}

void sharing_tidy(struct capture *capture)
{
    for (size_t i = 0; i < WIRE_MAX_SETS; i++) {
        struct shared_object *shared = &capture->sharing.objects[i];

        if (shared->object && !shared->members &&
            (capture->stopped || clock_now_ns() - shared->left_ns >= LINGER_MS * MILLISECOND_NS))
            retire(shared);
        if (shared->set && !shared->object && probe_set_reap(shared->set, false))
            shared->set = NULL;
    }
}

void sharing_wait(struct sharing *sharing)
{
    for (size_t i = 0; i < WIRE_MAX_SETS; i++) {
        struct shared_object *shared = &sharing->objects[i];

        if (shared->set && !shared->object && probe_set_reap(shared->set, true))
            shared->set = NULL;
    }
}
