/*
 * Holding a ptraced thread: it sends itself a signal, and stops for its tracer on the way back to
 * user mode. The tracer swallows the signal. Should the tracer die first, the thread gets it, so it
 * must be one that means nothing to the program.
 */
#pragma once

#include "state.bpf.h"

enum {
    SIGNAL_CHILD = 17,
    SIGNAL_STOP = 19,
    SIGNAL_URGENT = 23,
    SIGNAL_WINDOW = 28,
    /*
     * glibc handles this one from the first new thread on, and lets no program catch or block it.
     * Its handler does nothing unless the process itself has sent the signal.
     */
    SIGNAL_GLIBC_SET_IDS = 33,

    HANDLER_DEFAULT = 0,
    HANDLER_IGNORE = 1,
    OWN_STACK_REACH = 1 << 20, /* from the top of the stack that a thread was started on */
};

/* By thread id: the signal that is on its way as a hold. The tracer takes the entry. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4 * WIRE_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, __u32);
} holds SEC(".maps");

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))
#define HANDLER_OF(task, signal)                                                                   \
    ((__u64)BPF_CORE_READ(task, sighand, action[(signal)-1].sa.sa_handler))

/*
 * Even an empty handler needs a frame. A coroutine may have no room for it, and on a signal stack
 * it could overwrite the frame of a handler that has switched to a coroutine.
 */
static __always_inline bool has_room_for_handler(struct task_struct *task)
{
    __u64 sp = user_stack_pointer(task);

    return !BPF_CORE_READ(task, sas_ss_size) &&
           (thread_pointer(task) - sp < OWN_STACK_REACH ||
            BPF_CORE_READ(task, mm, start_stack) - sp < OWN_STACK_REACH);
}

/* Returns 0 if the thread blocks or catches every one of them. */
static __noinline __u32 harmless_signal(struct task_struct *task, bool has_glibc)
{
    __u64 usable =
        ~(BPF_CORE_READ(task, blocked.sig[0]) | BPF_CORE_READ(task, pending.signal.sig[0]));

    /*
     * By default these three are ignored. Another thread could add a handler while one is on its
     * way, so the first is the one that no handler minds getting for nothing.
     */
    if ((usable & SIGNAL_BIT(SIGNAL_WINDOW)) && HANDLER_OF(task, SIGNAL_WINDOW) <= HANDLER_IGNORE)
        return SIGNAL_WINDOW;
    if ((usable & SIGNAL_BIT(SIGNAL_URGENT)) && HANDLER_OF(task, SIGNAL_URGENT) <= HANDLER_IGNORE)
        return SIGNAL_URGENT;
    if ((usable & SIGNAL_BIT(SIGNAL_CHILD)) && HANDLER_OF(task, SIGNAL_CHILD) <= HANDLER_IGNORE)
        return SIGNAL_CHILD;
    if (has_glibc && (usable & SIGNAL_BIT(SIGNAL_GLIBC_SET_IDS)) &&
        HANDLER_OF(task, SIGNAL_GLIBC_SET_IDS) > HANDLER_IGNORE && has_room_for_handler(task))
        return SIGNAL_GLIBC_SET_IDS;
    return 0;
}

/*
 * A tracer that ends first sets its flag and then reads `holds`. A thread does the reverse, so
 * either the tracer waits for the SIGSTOP, or the thread does not send it.
 */
static __always_inline bool will_tracer_wait(void)
{
    full_fence();
    return !*(volatile __u32 *)&shared.is_leaving;
}

/*
 * Returns whether the current thread will stop. SIGSTOP would outlive a tracer that is killed, so
 * it serves only to `insist`, where the user has asked for a stop.
 */
static __noinline bool hold_thread(bool has_glibc, bool insist)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 tid = visible_id(task);
    __u32 *sent = bpf_map_lookup_elem(&holds, &tid);

    /* One is on its way, unless the handler of another signal has come first and blocked it. */
    if (sent && (task->pending.signal.sig[0] & SIGNAL_BIT(*sent)))
        return !(task->blocked.sig[0] & SIGNAL_BIT(*sent));

    /* A timer can fire just as the thread stops, and the tracer must still find that entry. */
    if (sent && *sent == SIGNAL_STOP && !insist)
        return false;

    __u32 signal = harmless_signal(task, has_glibc) ?: insist ? SIGNAL_STOP : 0;
    if (!signal || bpf_map_update_elem(&holds, &tid, &signal, BPF_ANY))
        return false;
    if ((signal != SIGNAL_STOP || will_tracer_wait()) && bpf_send_signal_thread(signal) == 0)
        return true;
    bpf_map_delete_elem(&holds, &tid);
    return false;
}

static __always_inline void forget_hold(struct task_struct *task)
{
    __u32 tid = visible_id(task);

    bpf_map_delete_elem(&holds, &tid);
}
