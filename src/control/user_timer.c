#include "control/user_timer.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* In a virtual machine, setting a timer can take 30 us, and the thread must still get on. */
    TIMER_NS = 200000
};

int user_timer_signal(const struct proc_status *status)
{
    static const int ignored[] = {SIGWINCH, SIGURG, SIGCHLD};

    for (size_t i = 0; i < ARRAY_LENGTH(ignored); i++) {
        if (!((status->blocked_signals | status->caught_signals) >> (ignored[i] - 1) & 1))
            return ignored[i];
    }
    return 0;
}

int user_timer_start(uint32_t tid, int signal)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof(attributes),
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = TIMER_NS,
                                         .disabled = true,
                                         .exclude_kernel = true,
                                         .exclude_hv = true};
    struct f_owner_ex owner = {F_OWNER_TID, (pid_t)tid};
    int timer = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (timer >= 0 && fcntl(timer, F_SETOWN_EX, &owner) == 0 &&
        fcntl(timer, F_SETSIG, signal) == 0 && fcntl(timer, F_SETFL, O_ASYNC) == 0 &&
        ioctl(timer, PERF_EVENT_IOC_REFRESH, 1) == 0)
        return timer;
    cleanup_descriptor(&timer);
    return -1;
}
