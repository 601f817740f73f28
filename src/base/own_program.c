#include "base/own_program.h"

#include <fcntl.h>
#include <iconv.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "starter/starter.h"

static const char *path = "/proc/self/exe";
static const char *command = "/proc/self/exe";
static bool is_from_tarball;

bool own_program_is_from_tarball(void)
{
    return is_from_tarball;
}

const char *own_program_path(void)
{
    return path;
}

const char *own_program_command(void)
{
    return command;
}

/*
 * glibc reads its list of converters once, so a command need not see the variable. That is a list
 * of folders, so it cannot name one with a colon. A converter that stays open is not looked for
 * again.
 */
static void find_converters(const char *folder)
{
    char **given = environ;
    AUTO_FREE char *libraries = string_format("%s/" STARTER_LIBRARIES, folder);
    AUTO_CLOSE int opened = open(libraries, O_PATH | O_CLOEXEC);
    AUTO_FREE char *variable = string_format("GCONV_PATH=/proc/self/fd/%d", opened);

    environ = (char *[]){variable, NULL};
    (void)iconv_open("UTF-8", "UTF-16");
    environ = given;
}

/* The kernel names no loader's address if it has run the loader as the program. */
void own_program_begin(void)
{
    AUTO_FREE char *loader = realpath(path, NULL);

    if (!loader || getauxval(AT_BASE) || !text_ends_with(loader, "/" STARTER_LOADER))
        return;

    const char *folder = dirname(dirname(loader));
    is_from_tarball = true;
    path = string_format("%s/" STARTER_PROGRAM, folder);
    command = string_format("%s/" STARTER_NAME, folder);
    find_converters(folder);
    for (char **variable = environ; *variable; variable++) {
        if (text_starts_with(*variable, STARTER_HIDING))
            *variable += strlen(STARTER_HIDING);
    }
}
