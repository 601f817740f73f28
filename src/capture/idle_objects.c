#include "capture/idle_objects.h"

#include "base/clock.h"
#include "capture/roster.h"

enum {
    /* The same program often runs again soon, and a report often follows a process's end. */
    LINGER_MS = 3000,
    MANY_UNUSED = 1024, /* with this many, they are released at once */
};

static void mark(struct object *object, const struct process *process, uint64_t now_ns)
{
    object->used_ns = now_ns;
    object->users_files = process->facts->files;
}

static bool has_module_of(const struct process *process, const struct object *object)
{
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        if (module->object == object)
            return true;
    }
    return false;
}

/* The list of modules can lag behind, and a probe must not go while its code can still run. */
static bool still_maps(const struct process *process, const struct object *object)
{
    if (has_module_of(process, object))
        return true;

    struct proc_maps maps = proc_read_maps(process->anchor);
    bool found = !maps.mappings.count || !process->space.code.modules.count;

    VECTOR_FOR_EACH(mapping, &maps.mappings)
        found |= mapping->inode == object->status.st_ino;
    proc_maps_free(&maps);
    return found;
}

static void mark_used(struct roster *roster, uint64_t now_ns)
{
    const struct process *process;

    for (size_t cursor = 0; (process = roster_next(roster, &cursor));) {
        if (process->state == PROCESS_WATCHED)
            continue;

        struct known_view *known = file_views_find(&roster->views, process->facts->files);
        if (known)
            known->used_ns = now_ns;
        VECTOR_FOR_EACH(module, &process->space.code.modules) {
            if (module->object)
                mark(module->object, process, now_ns);
        }
        VECTOR_FOR_EACH(probed, &process->probed) {
            if (still_maps(process, probed->object))
                mark(probed->object, process, now_ns);
        }
    }
}

/*
 * A view of memtrace's own root is kept: it pins nothing, and keeps the sources of ended processes
 * readable.
 */
static void drop_unused_views(struct roster *roster, uint64_t now_ns)
{
    for (size_t i = roster->views.count; i-- > 0;) {
        struct known_view *known = &roster->views.items[i];

        if (!known->is_foreign || now_ns - known->used_ns < LINGER_MS * MILLISECOND_NS)
            continue;
        VECTOR_FOR_EACH(facts, &roster->facts) {
            if ((*facts)->files == known->view)
                file_view_replace(&(*facts)->files, NULL);
        }
        file_view_drop(known->view);
        vector_remove(&roster->views, known);
    }
}

static bool is_unused(const struct roster *roster, const struct object *object, uint64_t now_ns)
{
    struct source *source = roster->recording->source;

    return object->used_ns != now_ns && !source->operations->keeps_object(source, object);
}

/*
 * Whether the object was first seen in a container that is gone, while another process still maps
 * it.
 */
static bool has_stale_view(const struct roster *roster, const struct object *object,
                           uint64_t now_ns)
{
    return object->used_ns == now_ns && object->files != object->users_files &&
           !file_views_find(&roster->views, object->files) &&
           file_views_find(&roster->views, object->users_files);
}

idle_objects idle_objects_find(struct roster *roster, struct object_store *store)
{
    uint64_t now_ns = clock_now_ns();
    idle_objects idle = {0};
    size_t unused = 0;

    mark_used(roster, now_ns);
    drop_unused_views(roster, now_ns);
    VECTOR_FOR_EACH(object, &store->objects)
        unused += is_unused(roster, *object, now_ns);

    uint64_t linger_ns = unused < MANY_UNUSED ? LINGER_MS * MILLISECOND_NS : 0;
    VECTOR_FOR_EACH(each, &store->objects) {
        struct object *object = *each;

        if ((is_unused(roster, object, now_ns) && now_ns - object->used_ns >= linger_ns) ||
            has_stale_view(roster, object, now_ns))
            vector_push(&idle, (struct idle_object){object, object_list_addresses(object),
                                                    object->used_ns});
    }
    return idle;
}

static void forget_object(struct roster *roster, const struct object *object)
{
    struct source *source = roster->recording->source;
    struct process *process;

    source->operations->forget_object(source, object);
    for (size_t cursor = 0; (process = roster_next(roster, &cursor));) {
        VECTOR_FOR_EACH(probed, &process->probed) {
            if (probed->object == object)
                vector_remove(&process->probed, probed);
        }
    }
}

void idle_objects_release(struct roster *roster, struct object_store *store,
                          const idle_objects *idle)
{
    uint64_t now_ns = clock_now_ns();

    mark_used(roster, now_ns);
    VECTOR_FOR_EACH(each, idle) {
        struct object *object = each->object;

        if (has_stale_view(roster, object, now_ns))
            file_view_replace(&object->files, object->users_files);
        if (!is_unused(roster, object, now_ns) || object->used_ns != each->used_ns ||
            word_map_count(&object->addresses) != each->addresses.count)
            continue;
        forget_object(roster, object);
        object_store_release(store, object);
    }
}
