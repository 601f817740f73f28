#include "control/launch.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "control/confinement.h"

struct failure {
    int cause;
    int changing_user;
};

static bool become(const struct user *user)
{
    if (user->name) {
        setenv("USER", user->name, true);
        setenv("LOGNAME", user->name, true);
        setenv("HOME", user->home, true);
    }
    return user_become(user);
}

__attribute__((noreturn)) static void run_child(const struct launch_request *request, int channel)
{
    const struct inheritance *inheritance = request->inheritance;
    struct failure failure = {0};
    char go;

    while (read(channel, &go, 1) < 0 && errno == EINTR)
        continue;
    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++) {
        if (request->streams[i] >= 0)
            dup2(request->streams[i], i);
    }
    if (request->is_confined)
        clearenv();
    VECTOR_FOR_EACH(variable, request->variables)
        putenv(*variable);
    setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    sigaction(SIGCHLD, &inheritance->child_action, NULL);
    capabilities_withhold();
    failure.changing_user = request->user && !become(request->user);
    if (!failure.changing_user && (!request->is_confined || confinement_enter())) {
        sigprocmask(SIG_SETMASK, &inheritance->signal_mask, NULL);
        /* Unlike execv, this hands a script without #! to the shell. */
        execvp(request->path, request->arguments);
    }
    failure.cause = errno;
    send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(failure.cause == ENOENT ? 127 : 126);
}

bool launch_prepare(struct launch *launch, const struct launch_request *request,
                    struct error *error)
{
    int channel[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 ? fork() : -1;

    if (pid < 0)
        return error_set(error, "cannot start a process: %s; check the limits in `ulimit -a`",
                         strerror(errno));
    if (pid == 0) {
        close(channel[0]);
        run_child(request, channel[1]);
    }
    close(channel[1]);
    launch->pid = (uint32_t)pid;
    launch->path = request->path;
    launch->channel = channel[0];
    return true;
}

void launch_release(struct launch *launch)
{
    shutdown(launch->channel, SHUT_WR);
}

void launch_cancel(struct launch *launch)
{
    if (launch->reaped)
        return;
    kill((pid_t)launch->pid, SIGKILL);
    waitpid((pid_t)launch->pid, NULL, 0);
    launch->reaped = true;
}

bool launch_check_exec(const struct launch *launch, struct error *error)
{
    struct failure failure;

    if (recv(launch->channel, &failure, sizeof(failure), MSG_DONTWAIT) != sizeof(failure))
        return true;
    if (failure.changing_user) {
        error_set(error, "cannot run the command as another user: %s; run memtrace as root",
                  strerror(failure.cause));
    } else if (failure.cause == ENOENT) {
        error_set(error,
                  "cannot run %s: its interpreter is missing; install it, or fix the #! line",
                  launch->path);
        error->kind = ERROR_COMMAND_MISSING;
    } else {
        error_set(error, "cannot run %s: %s; check that its user may run it, or change --user",
                  launch->path, strerror(failure.cause));
        error->kind = ERROR_COMMAND_UNUSABLE;
    }
    return false;
}

int launch_wait_status(const siginfo_t *end)
{
    return end->si_code == CLD_EXITED ? W_EXITCODE(end->si_status, 0)
                                      : W_EXITCODE(0, end->si_status);
}

void launch_note_end(struct launch *launch, const siginfo_t *end)
{
    launch->wait_status = launch_wait_status(end);
    launch->reaped = true;
}

void launch_poll(struct launch *launch)
{
    const int options = WEXITED | WSTOPPED | WCONTINUED | WNOHANG;
    siginfo_t change = {0};

    if (launch->reaped || waitid(P_PID, launch->pid, &change, options) != 0 || !change.si_pid)
        return;
    launch->stopped = change.si_code == CLD_STOPPED;
    if (change.si_code != CLD_STOPPED && change.si_code != CLD_CONTINUED)
        launch_note_end(launch, &change);
}
