/* User accounts: who runs a launched command and who owns a dump. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

struct user {
    uid_t uid;
    gid_t gid;
    VECTOR(gid_t) groups;
    char *name; /* NULL for an id without an account */
    char *home;
};

/* Takes a name or a number. */
struct user *user_find(const char *name, struct error *error);
/* Who ran sudo, or NULL if nobody did. */
struct user *user_behind_sudo(void);
void user_destroy(struct user *user);

/* For good: the process cannot change back. Safe between fork and exec. */
bool user_become(const struct user *user);
