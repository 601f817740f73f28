#include "object/object_store.h"

#include <elf.h>
#include <search.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

/* An open file's inode is not reused, but the file can be written again in place. */
static int compare_files(const void *left, const void *right)
{
    const struct object *first = left;
    const struct object *second = right;
    const struct stat *a = &first->status;
    const struct stat *b = &second->status;

    return ORDER(a->st_ino, b->st_ino) ?: ORDER(a->st_dev, b->st_dev) ?: ORDER(a->st_size, b->st_size)
        ?: ORDER(a->st_mtim.tv_sec, b->st_mtim.tv_sec) ?: ORDER(a->st_mtim.tv_nsec, b->st_mtim.tv_nsec)
        ?: a->st_mode ? 0 : strcmp(first->path, second->path);
}

static struct object *add(struct object_store *store, struct object *known, int descriptor,
                          const char *path, const struct file_view *files)
{
    if (known && object_reopen(known, descriptor, files))
        return known;
    if (known) {
        tdelete(known, &store->by_file, compare_files);
        vector_push(&store->superseded, known);
    }

    struct object *object = object_create(descriptor, path, files);
    object->policy = store->policy;
    /* The file can have changed since it was looked up, into one that is known. */
    struct object **entry;
    while (!(entry = tsearch(object, &store->by_file, compare_files)))
        memory_recover();
    if (*entry == object)
        return object;
    object_destroy(object);
    return NULL;
}

struct object *object_store_obtain(struct object_store *store, int descriptor, const char *path,
                                   const struct file_view *files)
{
    struct object wanted = {.path = (char *)path};

    if (descriptor >= 0)
        fstat(descriptor, &wanted.status);

    struct object **found = tfind(&wanted, &store->by_file, compare_files);
    struct object *object = found ? *found : NULL;

    if (object && !object->is_closed) {
        cleanup_descriptor(&descriptor);
    } else if (store->objects.count >= OBJECT_STORE_LIMIT) {
        cleanup_descriptor(&descriptor);
        store->reached_limit = true;
        return NULL;
    } else if ((object = add(store, object, descriptor, path, files))) {
        vector_push(&store->objects, object);
    }
    if (object)
        object->used_ns = clock_now_ns();
    return object;
}

/* memtrace runs on the target's kernel, so its own vDSO is the target's too. */
struct object *object_store_vdso(struct object_store *store)
{
    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);

    if (!image || store->vdso)
        return store->vdso;

    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    int descriptor = memfd_create("vdso", MFD_CLOEXEC);

    if (descriptor >= 0 && write(descriptor, image, size) != (ssize_t)size) {
        close(descriptor);
        descriptor = -1;
    }
    store->vdso = object_create(descriptor, "[vdso]", NULL);
    store->vdso->policy = store->policy;
    return store->vdso;
}

void object_store_release(struct object_store *store, struct object *object)
{
    VECTOR_FOR_EACH(each, &store->objects) {
        if (*each == object)
            vector_remove(&store->objects, each);
    }
    if (word_map_count(&object->addresses)) {
        object_close(object);
        return;
    }
    tdelete(object, &store->by_file, compare_files);
    object_destroy(object);
}

static void destroy_entry(void *object)
{
    object_destroy(object);
}

void object_store_free(struct object_store *store)
{
    tdestroy(store->by_file, destroy_entry);
    VECTOR_FOR_EACH(object, &store->superseded)
        object_destroy(*object);
    object_destroy(store->vdso);
    vector_free(&store->superseded);
    vector_free(&store->objects);
}
