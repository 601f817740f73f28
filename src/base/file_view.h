/*
 * The file system as a target sees it: from its root folder, which differs in a container, and with
 * its rights. Paths in a target's debug information are opened through this.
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
};

/* Both open only regular files, for reading. A NULL view is memtrace's own. */
int file_view_open(const struct file_view *view, const char *path);
/* For a file whose content will be shown: the target's user must be able to read it. */
int file_view_open_as_user(const struct file_view *view, const char *path);

/* Passes `descriptor` on if it is that file, and else closes it and returns -1. */
int descriptor_with_inode(int descriptor, uint64_t inode);

bool file_view_equals(const struct file_view *a, const struct file_view *b);
struct file_view *file_view_copy(const struct file_view *view);
void file_view_destroy(struct file_view *view);
