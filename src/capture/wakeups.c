#include "capture/wakeups.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/process.h"

enum {
    EAGER_NS = 300000,
    DEAF_PERIOD_MS = 4, /* for a gate that cannot ring */
};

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
    if (wakeups->child_signals < 0 ||
        (source->descriptor >= 0 && !poll_on(wakeups, source->descriptor)) ||
        !poll_on(wakeups, wakeups->requests) || !poll_on(wakeups, wakeups->child_signals))
        return error_set_cause(error, errno, "cannot set up the event loop: %s; raise `ulimit -n`",
                               strerror(errno));
    return true;
}

static bool has_gate_rung(const struct recording *recording, bool will_sleep)
{
    bool has_rung = false;

    VECTOR_FOR_EACH(each, &recording->gated)
        has_rung |= recorder_has_rung((*each)->gating.recorder, will_sleep);
    return has_rung;
}

/* A thread that has just waited for a rule soon needs the next, and a wake-up takes longer. */
static bool await_next_ring(const struct recording *recording)
{
    bool has_taught = false;

    VECTOR_FOR_EACH(each, &recording->gated) {
        struct reader *reader = recorder_reader((*each)->gating.recorder);

        has_taught |= reader->has_taught;
        reader->has_taught = false;
    }
    for (uint64_t end_ns = has_taught ? clock_now_ns() + EAGER_NS : 0;
         end_ns && clock_now_ns() < end_ns; sched_yield()) {
        if (has_gate_rung(recording, false))
            return true;
    }
    return false;
}

void wakeups_wait(struct wakeups *wakeups, const struct recording *recording, uint64_t longest_ms)
{
    struct source *source = recording->source;
    struct epoll_event ready[3];
    struct signalfd_siginfo signal;

    VECTOR_FOR_EACH(each, &recording->gated) {
        if ((*each)->gating.cannot_ring)
            longest_ms = MIN(longest_ms, DEAF_PERIOD_MS);
    }

    bool sleeps = !await_next_ring(recording) && !has_gate_rung(recording, true) &&
                  source->operations->begin_sleep(source);
    int count =
        sleeps ? epoll_wait(wakeups->poller, ready, ARRAY_LENGTH(ready), (int)longest_ms) : 0;
    if (sleeps)
        source->operations->end_sleep(source);
    has_gate_rung(recording, false);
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
