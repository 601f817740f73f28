/* Lets the tracing thread sleep until the source, a gate, a tracee or another thread has work for
 * it. */
#pragma once

#include "capture/recording.h"

struct wakeups {
    int poller;
    int requests;      /* from other threads */
    int child_signals; /* SIGCHLD, which tells of a tracee stop */
};

/* SIGCHLD must be blocked. The struct must be closed, even if this fails. */
bool wakeups_open(struct wakeups *wakeups, const struct source *source, struct error *error);
void wakeups_wait(struct wakeups *wakeups, const struct recording *recording, uint64_t longest_ms);
/* Ends the present or the next wait. Any thread may call it. */
void wakeups_request(struct wakeups *wakeups);
void wakeups_close(struct wakeups *wakeups);
