/* Estimates what the probes cost a process, by timing a few of its hits. */
#pragma once

#include "state.bpf.h"

enum {
    TIMED_EVERY = 61,       /* a prime, so that it falls on each hit of a short pattern in turn */
    LONGEST_HIT_NS = 50000, /* a longer one was preempted, or is too rare to stand for the others */
    ALARM_SHIFT = 22, /* userspace is woken for every 4 ms of cost, while it may act on that */
};

static __always_inline void cost_begin(struct thread *thread)
{
    if (++thread->hits == TIMED_EVERY)
        thread->timed_since_ns = bpf_ktime_get_ns();
}

static __always_inline void cost_end(struct wire_process *process, struct thread *thread,
                                     union wire_cookie cookie)
{
    if (thread->hits != TIMED_EVERY)
        return;

    __u64 spent = bpf_ktime_get_ns() - thread->timed_since_ns;
    spent = (spent < LONGEST_HIT_NS ? spent : LONGEST_HIT_NS) + shared.trap_ns[cookie.stepped];

    __u64 before = process->cost_ns;
    thread->has_cost_risen = process->gating == WIRE_MAY_MOVE &&
                             (before + spent * TIMED_EVERY) >> ALARM_SHIFT != before >> ALARM_SHIFT;
    __sync_fetch_and_add(&process->cost_ns, spent * TIMED_EVERY);
    thread->hits = 0;
}
