#include "capture/seccomp_hazard.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    URETPROBE_CALL = 335
};

enum outcome {
    REACHED_KERNEL,
    NO_SUCH_CALL,
    FILTERED,
};

/* The kernel answers this call with SIGILL when it does not come from a probe. */
static void on_refusal(int signal __attribute__((unused)))
{
    _exit(REACHED_KERNEL);
}

static bool install_filter(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE_CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){ARRAY_LENGTH(filter), filter}) == 0;
}

static enum outcome call_in_child(bool filtered)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        signal(SIGILL, on_refusal);
        if (filtered && !install_filter())
            _exit(REACHED_KERNEL);
        syscall(URETPROBE_CALL);
        _exit(errno == ENOSYS ? NO_SUCH_CALL : errno == EPERM ? FILTERED : REACHED_KERNEL);
    }
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status))
        return FILTERED;
    return WEXITSTATUS(status);
}

/* A filter on memtrace itself hides the answer, and only then does the version have to tell. */
static bool has_the_call(void)
{
    struct utsname kernel;
    char *rest;

    if (prctl(PR_GET_SECCOMP) <= 0 || uname(&kernel) != 0)
        return call_in_child(false) != NO_SUCH_CALL;

    long major = strtol(kernel.release, &rest, 10);
    return major > 6 || (major == 6 && strtol(rest + 1, NULL, 10) >= 11);
}

static bool hazard;

static void find_hazard(void)
{
    hazard =
        getenv("MEMTRACE_SECCOMP_HAZARD") || (has_the_call() && call_in_child(true) == FILTERED);
}

bool seccomp_kills_return_probes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_hazard);
    return hazard;
}
