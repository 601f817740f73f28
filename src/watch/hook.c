#include "watch/hook.h"

#include "base/capabilities.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Its own group keeps Ctrl-C from it, and lets a kill reach what it has started. */
__attribute__((noreturn)) static void become_command(const struct hook *hook, int input)
{
    int output = hook->is_muted ? open("/dev/null", O_WRONLY | O_CLOEXEC) : STDERR_FILENO;
    sigset_t none;

    sigemptyset(&none);
    setsid();
    capabilities_withhold();
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && (!hook->user || user_become(hook->user)))
        execl("/bin/sh", "sh", "-c", hook->command, NULL);
    _exit(127);
}

/* The line is in a file, so a command that never reads it blocks nobody. */
bool hook_run(const struct hook *hook, const char *line, struct error *error)
{
    AUTO_CLOSE int input = memfd_create("match", MFD_CLOEXEC);
    pid_t pid = pwrite(input, line, strlen(line), 0) == (ssize_t)strlen(line) ? fork() : -1;
    int status = 0;

    if (pid == 0)
        become_command(hook, input);
    if (pid < 0)
        return error_set(error, "could not start: %s", strerror(errno));

    AUTO_CLOSE int child = (int)syscall(SYS_pidfd_open, pid, 0);
    bool is_late = child >= 0 &&
                   poll(&(struct pollfd){child, POLLIN, 0}, 1, HOOK_PATIENCE_SECONDS * 1000) == 0;

    if (is_late)
        kill(-pid, SIGKILL);
    waitpid(pid, &status, 0);
    if (is_late)
        return error_set(error, "was killed after %d s", HOOK_PATIENCE_SECONDS);
    return !status || error_set(error, "ended with status %d",
                                WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}
