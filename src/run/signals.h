/* memtrace's own signals, and what becomes of them for a launched command. */
#pragma once

#include <pthread.h>

#include "trace/tracer.h"
#include "tui/tui.h"

struct received_signal {
    int number; /* 0 if there is none */
    uint64_t time_ns;
};

struct signals {
    int descriptor;
    struct launch *launch; /* NULL when attached */
    struct screen *screen; /* if there is one to hide in a suspension */
    int suspend_signal;    /* a job-control signal that waits for the command to stop too */
    uint64_t suspend_deadline_ns;

    pthread_mutex_t lock;
    sigset_t ending;  /* the signals that ask memtrace to end */
    unsigned endings; /* how many of those have been received */
    uint64_t typed;   /* a bit for each signal whose latest came from a key, and so to the group */
    uint64_t shared;  /* the same for those that the command had pending too as they came */
    bool awaits_echo; /* a second copy of the last one may come; see signals_drop_echo */
};

/* Blocks the signals before any thread starts, and notes in `inheritance` how they were. */
bool signals_open(struct signals *signals, struct launch *launch, struct screen *screen,
                  struct inheritance *inheritance, struct error *error);
void signals_close(struct signals *signals);

/*
 * Waits a short while, or until `other` is readable. Returns SIGUSR1, a signal that asks to end,
 * or 0. Job control is handled within. `is_idle` says that nothing is due for a second.
 */
int signals_wait(struct signals *signals, int other, bool is_idle, bool *other_ready);

/* Without a command or a screen: returns a signal, or 0 at that time on the monotonic clock. */
int signals_wait_until(struct signals *signals, uint64_t time_ns);

/* Tools such as timeout signal a process and then its group. This drops the second copy. */
void signals_drop_echo(struct signals *signals, struct received_signal signal);

/* Counts the requests to end, also one that has yet to be received. */
struct interruptions signals_interruptions(struct signals *signals);

/* Sends the command a signal that memtrace has received, unless it got one as well. */
void signals_pass_on(const struct signals *signals, const struct tracer *tracer,
                     struct received_signal signal);
