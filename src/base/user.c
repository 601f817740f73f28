#include "base/user.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <unistd.h>

#include "base/units.h"

static struct user *user_create(uid_t uid, gid_t gid, const struct passwd *account)
{
    struct user *user = memory_zeroed(1, sizeof(*user));
    int count = 0;

    user->uid = uid;
    user->gid = gid;
    if (account) {
        user->name = string_copy(account->pw_name);
        user->home = string_copy(account->pw_dir);
        getgrouplist(user->name, gid, NULL, &count);
        vector_reserve(&user->groups, (size_t)count);
        if (getgrouplist(user->name, gid, user->groups.items, &count) >= 0)
            user->groups.count = (size_t)count;
    }
    return user;
}

struct user *user_find(const char *name, struct error *error)
{
    const struct passwd *account = getpwnam(name);
    uint64_t uid;

    if (!account && parse_count(name, UINT_MAX - 1, &uid)) {
        account = getpwuid((uid_t)uid);
        if (!account)
            return user_create((uid_t)uid, (gid_t)uid, NULL);
    }
    if (!account) {
        error_set(error, "there is no user '%s'; give a name from `getent passwd`, or a uid", name);
        return NULL;
    }
    return user_create(account->pw_uid, account->pw_gid, account);
}

struct user *user_behind_sudo(void)
{
    const char *uid_text = getenv("SUDO_UID");
    const char *gid_text = getenv("SUDO_GID");
    uint64_t uid;
    uint64_t gid;

    if (getuid() != 0 || !uid_text || !parse_count(uid_text, UINT_MAX - 1, &uid) || uid == 0)
        return NULL;
    const struct passwd *account = getpwuid((uid_t)uid);
    if (!gid_text || !parse_count(gid_text, UINT_MAX - 1, &gid))
        gid = account ? account->pw_gid : uid;
    return user_create((uid_t)uid, (gid_t)gid, account);
}

void user_destroy(struct user *user)
{
    if (!user)
        return;
    vector_free(&user->groups);
    free(user->name);
    free(user->home);
    free(user);
}

bool user_become(const struct user *user)
{
    if (user->uid == getuid() && user->uid == geteuid() && user->gid == getgid())
        return true;
    return setgroups(user->groups.count, user->groups.items) == 0 &&
           setresgid(user->gid, user->gid, user->gid) == 0 &&
           setresuid(user->uid, user->uid, user->uid) == 0;
}
