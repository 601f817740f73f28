#include "base/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_DEPTH = 8,
    FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC,
};

static int walk(int base, const char *path, const struct user *trusted, int depth);

/* The link is read through its own descriptor, so it cannot be swapped after the check. */
static int enter(int folder, const char *name, const struct user *trusted, int depth)
{
    AUTO_CLOSE int entry = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    char target[PATH_MAX] = "";
    struct statfs system;
    struct stat status;

    if (entry < 0 || fstat(entry, &status) != 0)
        return -1;
    if (!S_ISLNK(status.st_mode))
        return openat(entry, ".", FOLDER_FLAGS);
    if (fstatfs(entry, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return openat(folder, name, FOLDER_FLAGS);
    errno = depth < MAX_DEPTH ? EPERM : ELOOP;
    if (depth == MAX_DEPTH || (status.st_uid && status.st_uid != geteuid() &&
                               (!trusted || status.st_uid != trusted->uid)))
        return -1;
    return readlinkat(entry, "", target, sizeof(target) - 1) < 0
               ? -1
               : walk(folder, target, trusted, depth + 1);
}

static int walk(int base, const char *path, const struct user *trusted, int depth)
{
    AUTO_FREE char *copy = string_copy(path);
    int folder = openat(base, *path == '/' ? "/" : ".", FOLDER_FLAGS);

    for (char *rest = copy; rest && folder >= 0;) {
        const char *name = strsep(&rest, "/");
        int outer = folder;

        if (!*name)
            continue;
        folder = enter(outer, name, trusted, depth);

        int cause = errno;

        close(outer);
        errno = cause;
    }
    return folder;
}

int safe_path_open_folder(int base, const char *path, const struct user *trusted)
{
    return walk(base, path, trusted, 0);
}

const char *safe_path_fault(int cause)
{
    if (cause == EPERM)
        return "another user's symbolic link is on the way; give the real path";
    if (cause == ENOENT)
        return "No such file or directory; create its folder, or choose another place";
    return cause == EACCES ? "Permission denied; choose another place"
                           : "its folder cannot be reached; choose another place";
}
