#include "control/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/system_calls.h"
#include "base/memory.h"

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define UNLESS(value, skipped) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skipped)
#define ACCEPT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS)
#define ALLOW(call) UNLESS(SYS_##call, 1), ACCEPT
#define ALLOW_IF(call, argument, mask, value)                                                      \
    UNLESS(SYS_##call, 5), LOAD(args[argument]), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),        \
        UNLESS(value, 1), ACCEPT, REFUSE

static bool limit(int resource, rlim_t most)
{
    struct rlimit present;

    return getrlimit(resource, &present) == 0 &&
           (present.rlim_max < most || setrlimit(resource, &(struct rlimit){most, most}) == 0);
}

bool confinement_enter(void)
{
    /* clang-format off */
    static struct sock_filter rules[] = {
        LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCH_AUDIT_ID, 1, 0), REFUSE, LOAD(nr),
        ALLOW(brk), ALLOW(mmap), ALLOW(munmap), ALLOW(mremap), ALLOW(mprotect), ALLOW(madvise),
        ALLOW(read), ALLOW(pread64), ALLOW(fstat), ALLOW(newfstatat), ALLOW(statx), ALLOW(close),
        ALLOW(futex), ALLOW(rseq), ALLOW(set_robust_list), ALLOW(set_tid_address),
        ALLOW(getrandom), ALLOW(sched_getaffinity), ALLOW(getpid), ALLOW(gettid),
        ALLOW(rt_sigaction), ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn), ALLOW(restart_syscall),
        ALLOW(execve), ALLOW(exit), ALLOW(exit_group), UNLESS(ARCH_STARTUP_CALL, 1), ACCEPT,
        ALLOW(clock_gettime), ALLOW(memfd_create), ALLOW(ftruncate), /* for the gate */
        ALLOW_IF(openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
        ALLOW_IF(clone, 0, CLONE_THREAD, CLONE_THREAD),
        REFUSE,
    };
    /* clang-format on */

    return setsid() >= 0 && limit(RLIMIT_CPU, 10) && limit(RLIMIT_AS, 1 << 30) &&
           limit(RLIMIT_FSIZE, 64 << 20) && limit(RLIMIT_NOFILE, 16) && limit(RLIMIT_CORE, 0) &&
           limit(RLIMIT_NPROC, 8192) && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){ARRAY_LENGTH(rules), rules}) == 0;
}
