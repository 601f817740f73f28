/*
 * Finds the files and root folders that no traced process uses any more, and lets go of them. An
 * open one keeps a deleted library on the disk, or a dead container's file system mounted.
 */
#include "base/clock.h"
#include "capture/state.h"
#include "proc/procfs.h"

enum {
    /* The same program often runs again soon, and a report often follows a process's end. */
    LINGER_MS = 3000,
    MANY_UNUSED = 1024, /* then none lingers */
    MAX_FILE_VIEWS = 4096,
};

static struct known_view *find_view(const struct capture *capture, const struct file_view *view)
{
    VECTOR_FOR_EACH(known, &capture->file_views) {
        if (known->view == view)
            return known;
    }
    return NULL;
}

const struct file_view *upkeep_view_of(struct capture *capture, uint32_t pid)
{
    struct file_view *view = proc_read_file_view(pid);

    VECTOR_FOR_EACH(known, &capture->file_views) {
        if (view && file_view_equals(known->view, view)) {
            file_view_drop(view);
            known->used_ns = clock_now_ns();
            return file_view_share(known->view);
        }
    }
    if (view && capture->file_views.count < MAX_FILE_VIEWS)
        vector_push(&capture->file_views, (struct known_view){file_view_share(view), clock_now_ns(),
                                                              file_view_is_foreign(view)});
    return view;
}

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

static void mark_used(struct capture *capture, uint64_t now_ns)
{
    const struct process *process;

    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));) {
        if (!process->facts)
            continue;

        struct known_view *known = find_view(capture, process->facts->files);
        if (known)
            known->used_ns = now_ns;
        VECTOR_FOR_EACH(module, &process->space.code.modules) {
            if (module->object)
                mark(module->object, process, now_ns);
        }
        VECTOR_FOR_EACH(object, &process->probed) {
            if (still_maps(process, *object))
                mark(*object, process, now_ns);
        }
    }
}

/* memtrace's own root pins nothing, and so the sources of ended processes stay readable there. */
static void drop_unused_views(struct capture *capture, uint64_t now_ns)
{
    for (size_t i = capture->file_views.count; i-- > 0;) {
        struct known_view *known = &capture->file_views.items[i];

        if (!known->is_foreign || now_ns - known->used_ns < LINGER_MS * MILLISECOND_NS)
            continue;
        VECTOR_FOR_EACH(facts, &capture->facts) {
            if ((*facts)->files == known->view)
                file_view_replace(&(*facts)->files, NULL);
        }
        file_view_drop(known->view);
        vector_remove(&capture->file_views, known);
    }
}

static bool is_unused(const struct capture *capture, const struct object *object, uint64_t now_ns)
{
    for (size_t i = 0; object->used_ns != now_ns && i < WIRE_MAX_SETS; i++) {
        if (capture->sharing.objects[i].object == object)
            return false;
    }
    return object->used_ns != now_ns;
}

/* It was first seen in a container that is gone, and another process maps it too. */
static bool has_stale_view(const struct capture *capture, const struct object *object,
                           uint64_t now_ns)
{
    return object->used_ns == now_ns && object->files != object->users_files &&
           !find_view(capture, object->files) && find_view(capture, object->users_files);
}

idle_objects capture_find_idle_objects(struct capture *capture)
{
    uint64_t now_ns = clock_now_ns();
    idle_objects idle = {0};
    size_t unused = 0;

    mark_used(capture, now_ns);
    drop_unused_views(capture, now_ns);
    VECTOR_FOR_EACH(object, &capture->objects.objects)
        unused += is_unused(capture, *object, now_ns);

    uint64_t linger_ns = unused < MANY_UNUSED ? LINGER_MS * MILLISECOND_NS : 0;
    VECTOR_FOR_EACH(each, &capture->objects.objects) {
        struct object *object = *each;

        if ((is_unused(capture, object, now_ns) && now_ns - object->used_ns >= linger_ns) ||
            has_stale_view(capture, object, now_ns))
            vector_push(&idle, (struct idle_object){object, object_list_addresses(object),
                                                    object->used_ns});
    }
    return idle;
}

void capture_release_objects(struct capture *capture, const idle_objects *idle)
{
    uint64_t now_ns = clock_now_ns();
    struct process *process;

    mark_used(capture, now_ns);
    VECTOR_FOR_EACH(each, idle) {
        struct object *object = each->object;

        if (has_stale_view(capture, object, now_ns))
            file_view_replace(&object->files, object->users_files);
        if (!is_unused(capture, object, now_ns) || object->used_ns != each->used_ns ||
            word_map_count(&object->addresses) != each->addresses.count)
            continue;
        for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));)
            process_unprobe_object(capture, process, object);
        object_store_release(&capture->objects, object);
    }
}

void upkeep_free(struct capture *capture)
{
    VECTOR_FOR_EACH(known, &capture->file_views)
        file_view_drop(known->view);
    vector_free(&capture->file_views);
}
