#include "base/file_view.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/shortage.h"
#include "base/text.h"

/* The headers of Linux 5.14, which RHEL 9 has, lack it. */
#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#endif

enum {
    MAX_LOOKUPS = 16
};

static int fail(int cause)
{
    errno = cause;
    return -1;
}

static char *link_to(int descriptor)
{
    return string_format("/proc/thread-self/fd/%d", descriptor);
}

static char *read_link(const char *link)
{
    char target[PATH_MAX] = "";

    return readlink(link, target, sizeof(target) - 1) > 0 ? string_copy(target) : NULL;
}

const char *file_view_inner_path(const struct file_view *view, const char *path)
{
    AUTO_FREE char *link = view ? link_to(view->root) : NULL;
    AUTO_FREE char *root = link ? read_link(link) : NULL;

    if (!root || !text_starts_with(path, root))
        return path;

    const char *rest = path + strlen(root);
    return *rest == '/' ? rest : *rest ? path : "/";
}

char *file_view_read_link(const struct file_view *view, const char *link)
{
    AUTO_FREE char *path = read_link(link);

    return path ? string_copy(file_view_inner_path(view, path)) : NULL;
}

char *file_view_path_of(const struct file_view *view, int descriptor)
{
    AUTO_FREE char *link = link_to(descriptor);

    return file_view_read_link(view, link);
}

/* Gives a handle, through which nothing can be read and which no kind of file notices. */
static int find(const struct file_view *view, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int handle = fail(EAGAIN);

    /* The kernel gives up on a `..` if anything on the machine is renamed meanwhile. */
    for (int i = 0; i < MAX_LOOKUPS && handle < 0 && errno == EAGAIN; i++)
        handle = (int)syscall(SYS_openat2, view->root, path, &how, sizeof(how));
    return shortage_check(handle);
}

/*
 * The files of /proc, /sys and their like claim to be regular, but reading one can block for good
 * or take data from its real reader. Such file systems report no blocks, as do a few that do store
 * files.
 */
static bool is_stored(int handle)
{
    static const long storing[] = {TMPFS_MAGIC, RAMFS_MAGIC,      HUGETLBFS_MAGIC,
                                   V9FS_MAGIC,  FUSE_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
    struct statfs system;

    if (fstatfs(handle, &system) != 0)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(storing); i++) {
        if (system.f_type == storing[i])
            return true;
    }
    return system.f_blocks > 0;
}

/*
 * Takes over `handle`, and opens the very file that it has checked. Without O_NONBLOCK, opening
 * would wait for the holder of a lease.
 */
static int open_handle(int handle, uint64_t max_bytes)
{
    AUTO_CLOSE int owned = handle;
    struct stat status;

    if (shortage_check(owned) < 0 || fstat(owned, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode) || !is_stored(owned))
        return fail(EMEDIUMTYPE);

    AUTO_FREE char *link = link_to(owned);
    int descriptor = shortage_check(openat(AT_FDCWD, link, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (descriptor < 0 || (uint64_t)status.st_size <= max_bytes)
        return descriptor;
    close(descriptor);
    return fail(EFBIG);
}

/* memtrace may have capabilities in place of root, and those stay when its ids change. */
static int open_unprivileged(const struct file_view *view, const char *path, uint64_t max_bytes)
{
    if (!view->uid)
        return open_handle(find(view, path), max_bytes);

    uint64_t capabilities = capabilities_set_effective(0);
    int descriptor = open_handle(find(view, path), max_bytes);

    capabilities_set_effective(capabilities);
    return descriptor;
}

/* `wanted` is S_IROTH or S_IXOTH. An access list may take away what the mode seems to give. */
static bool mode_allows(const struct file_view *view, int handle, mode_t wanted)
{
    AUTO_FREE char *link = link_to(handle);
    struct stat status;

    if (fstat(handle, &status) != 0)
        return false;
    if (!view->uid)
        return true;
    if (status.st_uid == view->uid)
        return status.st_mode & wanted << 6;

    bool is_member = status.st_gid == view->gid;
    VECTOR_FOR_EACH(group, &view->groups)
        is_member |= status.st_gid == *group;
    return status.st_mode & (is_member ? wanted << 3 : wanted) &&
           getxattr(link, "system.posix_acl_access", NULL, 0) < 0;
}

/*
 * For a memtrace that may not take on the user's ids. It walks down to the file once more, without
 * following links, and judges each folder and the file by its mode.
 */
static int open_by_modes(const struct file_view *view, const char *path, uint64_t max_bytes)
{
    AUTO_CLOSE int found = find(view, path);
    AUTO_FREE char *direct = found < 0 ? NULL : file_view_path_of(view, found);

    if (!direct)
        return -1;

    int handle = shortage_check(fcntl(view->root, F_DUPFD_CLOEXEC, 3));
    for (char *rest = direct + 1; rest;) {
        AUTO_CLOSE int folder = handle;

        if (!mode_allows(view, folder, S_IXOTH))
            return fail(EACCES);
        handle =
            shortage_check(openat(folder, strsep(&rest, "/"), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    }
    if (mode_allows(view, handle, S_IROTH))
        return open_handle(handle, max_bytes);
    cleanup_descriptor(&handle);
    return fail(EACCES);
}

static int open_as_other_user(const struct file_view *view, const char *path, uint64_t max_bytes)
{
    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *own_groups = memory_zeroed((size_t)count, sizeof(gid_t));

    /* The raw system call changes this thread alone, as setfsuid does. */
    if (getgroups(count, own_groups) < 0 ||
        syscall(SYS_setgroups, view->groups.count, view->groups.items) != 0)
        return open_by_modes(view, path, max_bytes);
    setfsgid(view->gid);
    setfsuid(view->uid);

    bool is_user =
        (uid_t)setfsuid((uid_t)-1) == view->uid && (gid_t)setfsgid((gid_t)-1) == view->gid;
    int descriptor = is_user ? open_unprivileged(view, path, max_bytes) : -1;

    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, count, own_groups);
    return is_user ? descriptor : open_by_modes(view, path, max_bytes);
}

int file_view_open(const struct file_view *view, const char *path, uint64_t max_bytes)
{
    AUTO_FREE char *folder =
        path[0] == '/' ? string_copy("") : file_view_read_link(view, "/proc/thread-self/cwd");

    if (!view || !folder)
        return fail(ENOENT);

    AUTO_FREE char *whole = string_format("%s/%s", folder, path);
    return view->uid == geteuid() ? open_unprivileged(view, whole, max_bytes)
                                  : open_as_other_user(view, whole, max_bytes);
}

int file_view_open_mapped(const struct file_view *view, const char *path, dev_t device,
                          uint64_t inode)
{
    int handle = view ? find(view, path) : -1;
    struct stat status;

    if (handle >= 0 && fstat(handle, &status) == 0 && status.st_dev == device &&
        status.st_ino == inode)
        return open_handle(handle, UINT64_MAX);
    cleanup_descriptor(&handle);
    /* On overlayfs and btrfs, stat gives another device than a mapping shows. */
    return descriptor_with_inode(file_view_open(view, path, UINT64_MAX), inode);
}

int file_open_own(const char *path)
{
    return open_handle(openat(AT_FDCWD, path, O_PATH | O_CLOEXEC), UINT64_MAX);
}

int descriptor_with_inode(int descriptor, uint64_t inode)
{
    struct stat status;

    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_ino == inode)
        return descriptor;
    cleanup_descriptor(&descriptor);
    return -1;
}

static bool is_root_of(const struct file_view *view, int folder, const char *path)
{
    const unsigned wanted = STATX_INO | STATX_MNT_ID;
    struct statx root;
    struct statx other;

    return statx(view->root, "", AT_EMPTY_PATH, wanted, &root) == 0 &&
           statx(folder, path, AT_EMPTY_PATH, wanted, &other) == 0 &&
           root.stx_mnt_id == other.stx_mnt_id && root.stx_ino == other.stx_ino;
}

bool file_view_equals(const struct file_view *a, const struct file_view *b)
{
    return a->uid == b->uid && a->gid == b->gid && a->groups.count == b->groups.count &&
           (!a->groups.count ||
            memcmp(a->groups.items, b->groups.items, a->groups.count * sizeof(gid_t)) == 0) &&
           is_root_of(a, b->root, "");
}

bool file_view_is_foreign(const struct file_view *view)
{
    return !is_root_of(view, AT_FDCWD, "/");
}

const struct file_view *file_view_share(const struct file_view *view)
{
    if (view)
        ((struct file_view *)view)->other_holders++;
    return view;
}

void file_view_drop(const struct file_view *view)
{
    struct file_view *owned = (struct file_view *)view;

    if (!owned || owned->other_holders-- > 0)
        return;
    cleanup_descriptor(&owned->root);
    vector_free(&owned->groups);
    free(owned);
}

void file_view_replace(const struct file_view **holder, const struct file_view *view)
{
    const struct file_view *before = *holder;

    *holder = file_view_share(view);
    file_view_drop(before);
}
