#include "starter/starter.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FAILURE = 125, /* as memtrace's own */
    LEADING_ARGUMENTS = 5,
};

static _Noreturn void fail(const char *what, const char *fix)
{
    fprintf(stderr, "memtrace: cannot start, since %s: %s; %s\n", what, strerror(errno), fix);
    exit(FAILURE);
}

static char *join(const char *first, const char *second)
{
    char *joined;

    if (asprintf(&joined, "%s%s", first, second) < 0)
        fail("memory is short", "free some");
    return joined;
}

int main(int argc, char **argv)
{
    char *self = realpath("/proc/self/exe", NULL);
    char **arguments = calloc((size_t)argc + LEADING_ARGUMENTS + 2, sizeof(*arguments));

    if (!self || !arguments)
        fail("its own file is not found", "mount /proc");

    const char *folder = dirname(self);
    /* A path of the loader's has no way to spell a colon. */
    char *leading[LEADING_ARGUMENTS] = {STARTER_NAME, "--library-path", "$ORIGIN", "--argv0",
                                        argc ? argv[0] : STARTER_NAME};

    memcpy(arguments, leading, sizeof(leading));
    arguments[LEADING_ARGUMENTS] = join(folder, "/" STARTER_PROGRAM);
    for (int i = 1; i < argc; i++)
        arguments[LEADING_ARGUMENTS + i] = argv[i];
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, "LD_", strlen("LD_")) == 0)
            *variable = join(STARTER_HIDING, *variable);
    }
    execv(join(folder, "/" STARTER_LOADER), arguments);
    fail(STARTER_LOADER " beside it does not run",
         "unpack the whole tarball, on a file system that is not mounted noexec");
}
