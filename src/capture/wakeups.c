#include "capture/wakeups.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

/*
 * Edge-triggered, or the source would wake the thread for each event instead of when it chooses to.
 */
static bool poll_on(const struct wakeups *wakeups, int descriptor)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET, .data.fd = descriptor};

    return epoll_ctl(wakeups->poller, EPOLL_CTL_ADD, descriptor, &interest) == 0;
}

bool wakeups_open(struct wakeups *wakeups, const struct source *source, struct error *error)
{
    sigset_t child_signal;

    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    wakeups->poller = epoll_create1(EPOLL_CLOEXEC);
    wakeups->requests = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    wakeups->child_signals = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK);
    if (wakeups->child_signals < 0 || !poll_on(wakeups, source->descriptor) ||
        !poll_on(wakeups, wakeups->requests) || !poll_on(wakeups, wakeups->child_signals))
        return error_set_cause(error, errno, "cannot set up the event loop: %s; raise `ulimit -n`",
                               strerror(errno));
    return true;
}

void wakeups_wait(struct wakeups *wakeups, struct source *source, uint64_t longest_ms)
{
    struct epoll_event ready[3];
    struct signalfd_siginfo signal;

    if (!source->operations->begin_sleep(source))
        return;

    int count = epoll_wait(wakeups->poller, ready, ARRAY_LENGTH(ready), (int)longest_ms);
    source->operations->end_sleep(source);
    for (int i = 0; i < count; i++) {
        while (ready[i].data.fd == wakeups->child_signals &&
               read(wakeups->child_signals, &signal, sizeof(signal)) > 0)
            continue;
    }
}

void wakeups_request(struct wakeups *wakeups)
{
    eventfd_write(wakeups->requests, 1);
}

void wakeups_close(struct wakeups *wakeups)
{
    cleanup_descriptor(&wakeups->poller);
    cleanup_descriptor(&wakeups->requests);
    cleanup_descriptor(&wakeups->child_signals);
}
