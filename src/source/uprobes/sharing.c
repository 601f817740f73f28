#include "source/uprobes/sharing.h"

#include <errno.h>

#include "base/clock.h"
#include "source/uprobes/tracefs.h"

enum {
    MAX_FAILURES = 3,
    /* While a set is taken down, the kernel lets no process join another. So that is put off. */
    LINGER_MS = 2000,
};

void sharing_begin(struct sharing *sharing, struct programs *programs)
{
    sharing->programs = programs;
    sharing->tracefs = -1;
}

void sharing_enable(struct sharing *sharing)
{
    struct uprobe_programs unused;
    struct error ignored;

    sharing->tracefs = tracefs_open();
    if (sharing->tracefs < 0)
        return;
    tracefs_sweep(sharing->tracefs);
    /* Sets need these programs. Loading them is slow, so it is done before events begin to flow. */
    programs_for_links(sharing->programs, true, &unused, &ignored);
}

bool sharing_is_enabled(const struct sharing *sharing)
{
    return sharing->tracefs >= 0;
}

bool sharing_has_object(const struct sharing *sharing, const struct object *object)
{
    for (size_t i = 0; i < WIRE_MAX_SETS; i++) {
        if (sharing->objects[i].object == object)
            return true;
    }
    return false;
}

static struct shared_object *find_or_create(struct sharing *sharing, struct object *object)
{
    struct shared_object *vacant = NULL;

    for (struct shared_object *each = sharing->objects; each < sharing->objects + WIRE_MAX_SETS;
         each++) {
        if (each->object == object)
            return each;
        if (!vacant && !each->set)
            vacant = each;
    }
    if (!vacant || sharing->failures >= MAX_FAILURES)
        return NULL;
    vacant->object = object;
    vacant->left_ns = clock_now_ns();
    vacant->set = probe_set_create(sharing->programs, sharing->tracefs, object,
                                   (uint32_t)(vacant - sharing->objects));
    return vacant;
}

static void retire(struct shared_object *shared)
{
    shared->object = NULL;
    probe_set_retire(shared->set);
}

bool sharing_join(struct sharing *sharing, const struct set_member *member, struct object *object)
{
    struct shared_object *shared = find_or_create(sharing, object);
    struct error error = {0};

    if (!shared)
        return false;

    struct wire_member entry = {member->ticket, *member->sets | 1U << (shared - sharing->objects)};
    if (probe_set_admit(shared->set, member->tid, member->links, &error) &&
        programs_set_member(sharing->programs, member->pid, entry)) {
        *member->sets = entry.sets;
        shared->members++;
        return true;
    }
    /* A process that has just ended says nothing against the set. */
    if (!shared->members && error.cause != ESRCH) {
        sharing->failures++;
        retire(shared);
    }
    return false;
}

void sharing_leave(struct sharing *sharing, uint32_t pid, uint32_t sets)
{
    if (sets)
        programs_remove_member(sharing->programs, pid);
    for (; sets; sets &= sets - 1) {
        struct shared_object *shared = &sharing->objects[__builtin_ctz(sets)];

        shared->members--;
        shared->left_ns = clock_now_ns();
    }
}

static void reap(struct shared_object *shared, bool wait)
{
    if (shared->set && !shared->object && probe_set_reap(shared->set, wait))
        shared->set = NULL;
}

void sharing_tidy(struct sharing *sharing, bool is_finished)
{
    for (size_t i = 0; i < WIRE_MAX_SETS; i++) {
        struct shared_object *shared = &sharing->objects[i];

        if (shared->object && !shared->members &&
            (is_finished || clock_now_ns() - shared->left_ns >= LINGER_MS * MILLISECOND_NS))
            retire(shared);
        reap(shared, false);
    }
}

void sharing_wait(struct sharing *sharing)
{
    for (size_t i = 0; i < WIRE_MAX_SETS; i++)
        reap(&sharing->objects[i], true);
}

void sharing_free(struct sharing *sharing)
{
    sharing_wait(sharing);
    cleanup_descriptor(&sharing->tracefs);
}
