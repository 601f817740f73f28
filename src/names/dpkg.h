/* What dpkg's database says about a file. It is in $DPKG_ADMINDIR, or else in /var/lib/dpkg. */
#pragma once

#include <stdbool.h>

/* Both have only the characters that dpkg allows, which mean nothing to a shell. */
struct dpkg_package {
    char *name;
    char *version;
};

/* The installed package that has the file at `path`, which must be free of links. */
bool dpkg_find_owner(const char *path, struct dpkg_package *package);
/* The name that its debug package has by Debian's conventions. The caller frees it. */
char *dpkg_debug_name(const struct dpkg_package *package);
void dpkg_package_free(struct dpkg_package *package);
