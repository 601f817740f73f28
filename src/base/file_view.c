#include "base/file_view.h"

#include "base/capabilities.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int find(const struct file_view *view, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};

    if (!view || path[0] != '/')
        return open(path, O_PATH | O_CLOEXEC);
    return (int)syscall(SYS_openat2, view->root, path, &how, sizeof(how));
}

/* Opening a device or a FIFO can block or have effects, so the type is checked first. */
int file_view_open(const struct file_view *view, const char *path)
{
    AUTO_CLOSE int handle = find(view, path);
    struct stat status;

    if (handle < 0 || fstat(handle, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    AUTO_FREE char *reopened = string_format("/proc/thread-self/fd/%d", handle);
    return open(reopened, O_RDONLY | O_CLOEXEC);
}

/* memtrace may have capabilities in place of root, and those stay when its ids change. */
static int open_unprivileged(const struct file_view *view, const char *path)
{
    if (!view || !view->uid)
        return file_view_open(view, path);

    uint64_t capabilities = capabilities_set_effective(0);
    int descriptor = file_view_open(view, path);

    capabilities_set_effective(capabilities);
    return descriptor;
}

int file_view_open_as_user(const struct file_view *view, const char *path)
{
    if (!view || view->uid == geteuid())
        return open_unprivileged(view, path);

    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *own_groups = memory_zeroed((size_t)count, sizeof(gid_t));
    int descriptor = -1;

    /* The raw system call changes this thread alone, as setfsuid does. */
    if (getgroups(count, own_groups) < 0 ||
        syscall(SYS_setgroups, view->groups.count, view->groups.items) != 0)
        return -1;
    setfsgid(view->gid);
    setfsuid(view->uid);
    if ((uid_t)setfsuid((uid_t)-1) == view->uid && (gid_t)setfsgid((gid_t)-1) == view->gid)
        descriptor = open_unprivileged(view, path);
    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, count, own_groups);
    return descriptor;
}

int descriptor_with_inode(int descriptor, uint64_t inode)
{
    struct stat status;

    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_ino == inode)
        return descriptor;
    cleanup_descriptor(&descriptor);
    return -1;
}

bool file_view_equals(const struct file_view *a, const struct file_view *b)
{
    const unsigned wanted = STATX_INO | STATX_MNT_ID;
    struct statx root_a;
    struct statx root_b;

    return a->uid == b->uid && a->gid == b->gid && a->groups.count == b->groups.count &&
           (!a->groups.count ||
            memcmp(a->groups.items, b->groups.items, a->groups.count * sizeof(gid_t)) == 0) &&
           statx(a->root, "", AT_EMPTY_PATH, wanted, &root_a) == 0 &&
           statx(b->root, "", AT_EMPTY_PATH, wanted, &root_b) == 0 &&
           root_a.stx_mnt_id == root_b.stx_mnt_id && root_a.stx_ino == root_b.stx_ino;
}

struct file_view *file_view_copy(const struct file_view *view)
{
    struct file_view copy = {
        .root = fcntl(view->root, F_DUPFD_CLOEXEC, 3), .uid = view->uid, .gid = view->gid};

    vector_append(&copy.groups, view->groups.items, view->groups.count);
    return memory_copy(&copy, sizeof(copy));
}

void file_view_destroy(struct file_view *view)
{
    if (!view)
        return;
    cleanup_descriptor(&view->root);
    vector_free(&view->groups);
    free(view);
}
