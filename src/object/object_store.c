#include "object/object_store.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

static const char vdso_name[] = "[vdso]";

static struct object *obtain(struct object_store *store, const char *identity, int descriptor,
                             const char *path, const struct file_view *files)
{
    uint32_t index = interner_find(&store->identities, identity, strlen(identity));

    if (index != INTERNER_ABSENT) {
        cleanup_descriptor(&descriptor);
        return store->objects.items[index];
    }
    if (store->objects.count >= OBJECT_STORE_LIMIT) {
        cleanup_descriptor(&descriptor);
        store->reached_limit = true;
        return NULL;
    }
    interner_add(&store->identities, identity, strlen(identity));
    struct object *object = vector_push(&store->objects, object_create(descriptor, path, files));
    object->policy = store->policy;
    return object;
}

struct object *object_store_obtain(struct object_store *store, int descriptor, const char *path,
                                   const struct file_view *files)
{
    struct stat status = {0};

    if (descriptor >= 0)
        fstat(descriptor, &status);
    /* An open file's inode is not reused, but the file can be written again in place. */
    AUTO_FREE char *identity =
        string_format("%lx %lx %lx %lx %lx %s", status.st_dev, status.st_ino, status.st_size,
                      status.st_mtim.tv_sec, status.st_mtim.tv_nsec, descriptor < 0 ? path : "");
    return obtain(store, identity, descriptor, path, files);
}

/* memtrace runs on the target's kernel, so its own vDSO is the target's too. */
struct object *object_store_vdso(struct object_store *store)
{
    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    int descriptor = -1;

    if (!image)
        return NULL;
    if (interner_find(&store->identities, vdso_name, strlen(vdso_name)) == INTERNER_ABSENT) {
        size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;

        descriptor = memfd_create("vdso", MFD_CLOEXEC);
        if (descriptor >= 0 && write(descriptor, image, size) != (ssize_t)size) {
            close(descriptor);
            descriptor = -1;
        }
    }
    return obtain(store, vdso_name, descriptor, vdso_name, NULL);
}

void object_store_free(struct object_store *store)
{
    VECTOR_FOR_EACH(object, &store->objects)
        object_destroy(*object);
    vector_free(&store->objects);
    interner_free(&store->identities);
}
