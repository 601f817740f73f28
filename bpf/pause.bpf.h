/*
 * Pausing a process without disturbing its system calls. A thread is held only on its way back to
 * user mode: as a call ends, or when a timer fires outside one. A thread that waits in a call is
 * left to wait, and a survey reads its registers. These programs are attached only during a pause.
 */
#pragma once

#include "hold.bpf.h"

enum {
    STATE_ASLEEP = 0x3, /* TASK_INTERRUPTIBLE or TASK_UNINTERRUPTIBLE */
    STATE_FROZEN = 0x8000,
    STATE_TRACED = 0x8,
    FLAG_EXITING = 0x4,
    FLAG_IO_WORKER = 0x10,
    FLAG_USER_WORKER = 0x4000, /* such as vhost's */
    /* The results with which the kernel starts a call again, unless a signal handler is to run. */
    FIRST_RESTART_CODE = -516,
    LAST_RESTART_CODE = -512,
};

static __always_inline bool is_being_paused(void)
{
    return bpf_get_current_pid_tgid() >> 32 == shared.pause.kernel_pid && shared.pause.kernel_pid;
}

static __always_inline bool hold_for_pause(struct task_struct *task)
{
    return task->ptrace && hold_thread(shared.pause.has_glibc, false);
}

SEC("raw_tp/sys_exit")
int on_call_end(struct bpf_raw_tracepoint_args *context)
{
    if (!is_being_paused())
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    long result = (long)context->args[1];

    /* It runs none of its code unless a signal is delivered, and then it stops for that. */
    if (task->ptrace && result >= FIRST_RESTART_CODE && result <= LAST_RESTART_CODE &&
        has_entered_by_call((void *)bpf_task_pt_regs(task)))
        return 0;
    if (!hold_for_pause(task)) {
        __sync_fetch_and_add(&shared.pause.escapes, 1);
        full_fence();
    }
    return 0;
}

SEC("perf_event")
int on_timer(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (is_being_paused() && !has_entered_by_call((void *)bpf_task_pt_regs(task)))
        hold_for_pause(task);
    return 0;
}

/* A task says that it sleeps a moment before the kernel has saved its vector registers. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return ARCH_WAITING_WORDS > ARCH_PRESERVED_REGISTERS + ARCH_ARGUMENT_REGISTERS &&
           bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

SEC("iter/task")
int survey_thread(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;

    if (!task)
        return 0;

    bool is_member = visible_pid(task) == shared.pause.surveyed_pid;
    if (!is_member && !(BPF_CORE_READ(task, vfork_done) &&
                        BPF_CORE_READ(task, mm) == BPF_CORE_READ(task, real_parent, mm) &&
                        visible_pid(BPF_CORE_READ(task, real_parent)) == shared.pause.surveyed_pid))
        return 0;

    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    struct wire_thread record = {.tid = visible_id(task),
                                 .kernel_pid = task->tgid,
                                 .can_be_held = harmless_signal(task, shared.pause.has_glibc) != 0};
    __u64 sleeps = BPF_CORE_READ(task, nvcsw);
    __u32 state = BPF_CORE_READ(task, __state);
    bool is_on_processor = is_on_cpu(task);

    full_fence();

    bool is_in_call = is_inside_call(regs);
    const struct thread *thread = known_thread(task);

    record.sleeps = sleeps;
    record.is_in_probed_call = thread && thread->open_count;
    copy_registers(&record, task, regs);
    full_fence();
    if (!is_member)
        record.state = WIRE_THREAD_BORROWER;
    else if (task->flags & (FLAG_EXITING | FLAG_IO_WORKER | FLAG_USER_WORKER))
        record.state = WIRE_THREAD_ABSENT;
    else if (BPF_CORE_READ(task, __state) != state || BPF_CORE_READ(task, nvcsw) != sleeps ||
             is_on_processor)
        record.state = WIRE_THREAD_RUNNING; /* it has woken while its registers were read */
    else if (state & STATE_TRACED)
        record.state = WIRE_THREAD_STOPPED;
    else if (state & (STATE_ASLEEP | STATE_FROZEN))
        record.state = is_in_call ? WIRE_THREAD_WAITING : WIRE_THREAD_PARKED;
    bpf_seq_write(context->meta->seq, &record, sizeof(record));
    return 0;
}
