/*
 * The file system as a target sees it: from its root folder, which differs in a container, and with
 * its rights. A target chooses the paths in its files and in its list of libraries, so every such
 * path is opened here and nowhere else.
 *
 * Each function that opens gives a descriptor for reading a regular file, and waits for no other
 * process. Otherwise it gives -1 and errno, which is EMEDIUMTYPE for any other kind of file and
 * EWOULDBLOCK for one that is under a lease.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

struct file_view {
    int root;
    uid_t uid;
    gid_t gid;
    VECTOR(gid_t) groups;
    _Atomic unsigned other_holders; /* besides the one that made it */
};

/*
 * Opens a path that a target has named: inside the view's root, and only if the view's user may
 * read it. A larger file than `max_bytes` gives EFBIG. A NULL view is unknown, and holds no files.
 * A relative path starts at memtrace's working folder, which must be inside the root too.
 */
int file_view_open(const struct file_view *view, const char *path, uint64_t max_bytes);

/*
 * Opens a file that the target is known to have mapped. Its user need not be able to read it, since
 * the device and the inode prove that `path` leads to no other file.
 */
int file_view_open_mapped(const struct file_view *view, const char *path, dev_t device,
                          uint64_t inode);

/* With memtrace's own root and rights, so never for a path that a target has composed. */
int file_open_own(const char *path);

/* Passes `descriptor` on if it is that file, and else closes it and returns -1. */
int descriptor_with_inode(int descriptor, uint64_t inode);

/*
 * /proc shows the paths of a process in a chroot with its root folder in front. Returns the part of
 * `path` that follows that folder, or else all of it.
 */
const char *file_view_inner_path(const struct file_view *view, const char *path);
/* Where a link of /proc points, as a path in the view, or NULL. The caller frees it. */
char *file_view_read_link(const struct file_view *view, const char *link);
/* The same for an open file. */
char *file_view_path_of(const struct file_view *view, int descriptor);

bool file_view_equals(const struct file_view *a, const struct file_view *b);
/* Whether its root is another than memtrace's own. */
bool file_view_is_foreign(const struct file_view *view);

/* A view lasts until each of its holders, on any thread, has dropped it. These take NULL too. */
const struct file_view *file_view_share(const struct file_view *view);
void file_view_drop(const struct file_view *view);
/* Drops the view in `holder`, and shares `view` in its place. */
void file_view_replace(const struct file_view **holder, const struct file_view *view);
