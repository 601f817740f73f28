/* Sending records, and what happens as the ring fills. */
#pragma once

#include "gating.bpf.h"
#include "hold.bpf.h"

static __always_inline __u64 ring_waiting(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* A wakeup costs an interrupt, so the reader otherwise runs on a timer. */
static __always_inline __u64 wakeup_flag(bool wanted)
{
    if (!wanted || !shared.reader_asleep)
        return BPF_RB_NO_WAKEUP;
    shared.reader_asleep = 0;
    return BPF_RB_FORCE_WAKEUP;
}

static __always_inline bool can_hold(struct wire_process *process)
{
    return process->can_hold && bpf_get_current_task_btf()->ptrace;
}

static __always_inline void count_drop(struct wire_process *process)
{
    __sync_fetch_and_add(&process->drops, 1);
}

static __always_inline void begin_call(struct thread *thread, enum wire_type type, __u64 address,
                                       __u64 size)
{
    thread->call.header.type = type;
    thread->call.header.flags = thread->lost_return ? WIRE_AFTER_UNSEEN : 0;
    thread->lost_return = false;
    thread->call.header.tid = thread->tid;
    thread->call.address = address;
    thread->call.size = size;
    thread->call.interval = 0;
    thread->call.gate_order = 0;
    thread->call.frame_count = 0;
    thread->call.python_count = 0;
    thread->call.stack_state = WIRE_STACK_NONE;
    thread->copied_bytes = 0;
}

/* Opaque to the compiler, so that the verifier sees the bounds check on the register it needs. */
static __always_inline __u64 frame_count(struct thread *thread)
{
    __u64 count = thread->call.frame_count;

    barrier_var(count);
    return count;
}

/* Sends the call that was begun, with whatever stack has been added to it. Fails by a drop. */
__noinline bool send_call(struct wire_process *process, struct thread *thread)
{
    enum {
        LARGE_COPY = 256 * 1024
    };

    if (!process || !thread)
        return false;

    struct wire_call *call = &thread->call;
    __u64 waiting = ring_waiting();
    __u64 count = frame_count(thread);
    bool loader = call->header.type == WIRE_LOADER_CHANGED;
    /* Between samples there is time to learn a rule on the reader's own timer. */
    bool urgent = loader || thread->has_cost_risen ||
                  (call->stack_state >= WIRE_STACK_MISSED && !settings.sample_interval);

    if (count > WIRE_MAX_FRAMES + 1)
        return false;
    /* Reading the clock costs three function calls, so it is read only once in each jiffy. */
    __u64 jiffy = bpf_jiffies64();
    if (jiffy != thread->clock_jiffy) {
        thread->clock_jiffy = jiffy;
        call->time_ns = bpf_ktime_get_ns();
    }
    call->drops = process->drops;
    call->gate_order = gate_order_of(process);
    thread->has_cost_risen = false;
    if (settings.awaited_types && (settings.awaited_types >> call->header.type) & 1 &&
        can_hold(process))
        call->header.flags |= WIRE_AWAITED;

    bool dropped =
        (waiting > settings.drop_level && !loader) ||
        bpf_ringbuf_output(&ring, call, sizeof(*call) + count * sizeof(thread->frames[0]),
                           wakeup_flag(urgent || waiting > settings.wake_level));
    bool awaited = settings.awaited_types && (call->header.flags & WIRE_AWAITED);

    if (dropped)
        count_drop(process);

    /* Waiting for the rule is cheaper than repeating a large copy. */
    if ((awaited || loader || waiting > settings.hold_level || thread->copied_bytes > LARGE_COPY) &&
        can_hold(process))
        hold_thread(process->has_glibc, awaited);
    return !dropped;
}
