/* The calls that matter to a scan: those that end the program, and those that name a stack. */
#pragma once

#include "ring.bpf.h"

enum {
    MAX_EXIT_WAIT_NS = 100000000,
    MAX_WAITING_ROUNDS = 1 << 23,
    JOB_TRAP_STOP = 1 << 19,
};

struct exit_wait {
    struct wire_process *process;
    __u64 end_ns;
};

static long check_wait(__u32 round, struct exit_wait *wait)
{
    struct task_struct *task = bpf_get_current_task_btf();

    return (BPF_CORE_READ(task, jobctl) & JOB_TRAP_STOP) ||
           *(volatile __u8 *)&wait->process->exit_wait != WIRE_WAITING ||
           bpf_ktime_get_ns() > wait->end_ns;
}

/*
 * Only its tracer can stop a thread unnoticed, and being ptraced for a whole trace has side
 * effects. So the thread spins here until memtrace has seized it, or declines, or time is up.
 */
static __noinline void wait_to_be_paused(struct wire_process *process)
{
    struct exit_wait wait = {process, bpf_ktime_get_ns() + MAX_EXIT_WAIT_NS};

    bpf_loop(MAX_WAITING_ROUNDS, check_wait, &wait, 0);
}

static __always_inline bool is_wanted(struct wire_process *process, enum wire_milestone milestone)
{
    if (milestone == WIRE_LAST_CALL)
        return process->exit_wait == WIRE_WILL_WAIT;
    return milestone != WIRE_EXEC ||
           (can_hold(process) && harmless_signal(bpf_get_current_task_btf(), process->has_glibc));
}

static __always_inline void report_milestone(struct wire_process *process, struct thread *thread,
                                             struct pt_regs *regs, union wire_cookie cookie)
{
    struct wire_milestone_call *record = (void *)thread->window;
    enum wire_milestone milestone =
        cookie.milestone == WIRE_EXEC_LIST ? WIRE_EXEC : cookie.milestone;
    struct task_struct *task = bpf_get_current_task_btf();
    __u8 flags = BPF_CORE_READ(task, signal, live.counter) > 1 ? WIRE_AMONG_THREADS : 0;
    /* Other threads would run on meanwhile, among objects that exit has destroyed. */
    bool waits = milestone == WIRE_LAST_CALL && !flags;

    /* A child of vfork leaves its parent's memory as it is. */
    if (thread->is_borrower || !is_wanted(process, milestone))
        return;
    record->header = (struct wire_header){.type = WIRE_MILESTONE_REACHED,
                                          .flags = flags,
                                          .slot = thread->call.header.slot,
                                          .tid = thread->tid};
    record->milestone = milestone;
    record->gate_order = gate_order_of(process);
    copy_caller(record, regs, cookie);
    wire_clear_unused_arguments(record->arguments, cookie.milestone == WIRE_EXEC_LIST);

    __u64 stack = record->arguments[0] + (milestone == WIRE_MAKE_FIBER ? UNWIND_CONTEXT_STACK : 0);
    if (milestone >= WIRE_MAKE_FIBER &&
        bpf_probe_read_user(&record->stack_start, 3 * sizeof(__u64), (void *)stack))
        return;
    if (waits)
        process->exit_wait = WIRE_WAITING;

    /* Fibers can be many, and must leave room for the records that cannot be missed. */
    bool is_sent = (milestone != WIRE_MAKE_FIBER || ring_waiting() < settings.hold_level) &&
                   bpf_ringbuf_output(&ring, record, sizeof(*record),
                                      waits ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
    if (!is_sent && (milestone == WIRE_SET_SIGNAL_STACK || milestone == WIRE_DESTROY_HEAP))
        count_drop(process);
    if (is_sent && waits)
        wait_to_be_paused(process);
    if (waits)
        process->exit_wait = WIRE_WILL_NOT_WAIT;
    if (is_sent && milestone == WIRE_EXEC)
        hold_thread(process->has_glibc, false);
}
