#include "run/preload.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#include "base/file_view.h"

char *preload_find_gate(void)
{
    static const char *const places[] = {"", "/../lib"};
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    const char *folder = self ? dirname(self) : NULL;
    char *found = NULL;

    for (size_t i = 0; folder && !found && i < ARRAY_LENGTH(places); i++) {
        AUTO_FREE char *path = string_format("%s%s/" GATE_NAME, folder, places[i]);

        found = realpath(path, NULL);
    }
    return found;
}

static bool can_read(const struct user *user, const char *path)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct file_view view = {.root = root, .uid = user->uid, .gid = user->gid};

    vector_append(&view.groups, user->groups.items, user->groups.count);

    AUTO_CLOSE int file = file_view_open(&view, path, UINT64_MAX);
    vector_free(&view.groups);
    return file >= 0;
}

static char *prepend(const char *name, const char *value)
{
    const char *before = getenv(name) ?: "";

    return string_format("%s=%s%s%s", name, value, *before ? ":" : "", before);
}

bool preload_add_variables(string_list *variables, const struct user *user, struct error *error)
{
    AUTO_FREE char *gate = preload_find_gate();

    if (!gate)
        return error_set(error, GATE_NAME
                         " is not beside memtrace or in ../lib; `make install` puts it there");
    if (strpbrk(gate, " :"))
        return error_set(
            error, "LD_PRELOAD cannot name %s, with its space or colon; run `make install`", gate);
    if (user && !can_read(user, gate))
        return error_set(error, "the command's user cannot read %s; run `make install`", gate);
    vector_push(variables, prepend("LD_PRELOAD", gate));
    /* AddressSanitizer would else refuse to start behind another library. */
    vector_push(variables, prepend("ASAN_OPTIONS", "verify_asan_link_order=0"));
    return true;
}
