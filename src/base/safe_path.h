/* Opens a folder without following a symbolic link that another user has planted on the way. */
#pragma once

#include "base/user.h"

/*
 * Returns an O_PATH descriptor, or -1 and errno, which is EPERM for such a link. Links of root, of
 * memtrace's own user and of `trusted`, who may be NULL, are followed.
 */
int safe_path_open_folder(int base, const char *path, const struct user *trusted);

/* Describes that errno as a cause and a fix. */
const char *safe_path_fault(int cause);
