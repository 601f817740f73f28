#include "capture/libc_trial.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/own_program.h"
#include "base/shortage.h"
#include "object/probe_plan.h"

enum {
    ALL_FAULTS = LIBC_MISJUDGES_FREES | LIBC_MISJUDGES_LEAKS | LIBC_UNTRIED
};

struct object *libc_trial_subject(const struct code_map *code)
{
    VECTOR_FOR_EACH(module, &code->modules) {
        if (module->object && probe_plan_for(module->object)->glibc_version)
            return module->object;
    }
    return NULL;
}

static const struct object *find_loader(const struct code_map *code)
{
    VECTOR_FOR_EACH(module, &code->modules) {
        if (module->object && probe_plan_is_loader(probe_plan_for(module->object)))
            return module->object;
    }
    return NULL;
}

/* Above the numbers that the two are to get, so that neither takes the other's place. */
static int copy_descriptor(const struct object *object)
{
    return object ? shortage_check(fcntl(object->descriptor, F_DUPFD_CLOEXEC, LIBC_TRIAL_LIBC + 1))
                  : -1;
}

unsigned libc_trial_run(const struct code_map *code, const struct object *libc)
{
    AUTO_CLOSE int loader_file = copy_descriptor(find_loader(code));
    AUTO_CLOSE int libc_file = copy_descriptor(libc);
    char *arguments[] = {"memtrace", LIBC_TRIAL_COMMAND, NULL};
    posix_spawn_file_actions_t actions;
    int status = -1;
    pid_t pid;

    if (loader_file < 0 || libc_file < 0)
        return ALL_FAULTS;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, loader_file, LIBC_TRIAL_LOADER);
    posix_spawn_file_actions_adddup2(&actions, libc_file, LIBC_TRIAL_LIBC);
    posix_spawn_file_actions_addclosefrom_np(&actions, LIBC_TRIAL_LIBC + 1);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    if (posix_spawn(&pid, own_program_command(), &actions, NULL, arguments, environ) == 0)
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return WIFEXITED(status) && WEXITSTATUS(status) < LIBC_UNTRIED ? (unsigned)WEXITSTATUS(status)
                                                                   : ALL_FAULTS;
}

char *libc_trial_describe(struct object *libc, unsigned faults)
{
    const char *withheld = !(faults & LIBC_MISJUDGES_LEAKS) ? "bad frees"
                           : faults & LIBC_MISJUDGES_FREES  ? "bad frees and leaks"
                                                            : "leaks";

    return string_format("%s with glibc 2.%u, so %s are not judged; use a newer memtrace",
                         faults & LIBC_UNTRIED ? "memtrace's trial program does not run"
                                               : "memtrace misjudges its trial program",
                         probe_plan_for(libc)->glibc_version, withheld);
}
