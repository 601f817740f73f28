/* Tracepoints that report the forks, execs and exits of watched processes. */
#pragma once

#include "open_calls.bpf.h"

enum {
    GROUP_EXIT_FLAG = 4 /* SIGNAL_GROUP_EXIT */
};

static __always_inline bool is_watched(__u32 pid)
{
    return bpf_map_lookup_elem(&watched, &pid) != NULL;
}

static __noinline void send_lifecycle(enum wire_type type, __u32 pid, __u32 detail)
{
    struct wire_lifecycle *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

    if (!record) {
        __sync_fetch_and_add(&shared.lifecycle_drops, 1);
        return;
    }
    record->header =
        (struct wire_header){.type = type, .tid = visible_id(bpf_get_current_task_btf())};
    record->time_ns = bpf_ktime_get_ns();
    record->gate_order = type == WIRE_FORKED || type == WIRE_VFORKED ? read_gate_order(detail) : 0;
    record->pid = pid;
    record->detail = detail;
    bpf_get_current_comm(record->comm, sizeof(record->comm));
    bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *parent = (void *)context->args[0];
    struct task_struct *child = (void *)context->args[1];

    if (BPF_CORE_READ(child, tgid) == BPF_CORE_READ(parent, tgid))
        return 0;
    __u32 parent_pid = visible_pid(parent);
    if (!is_watched(parent_pid))
        return 0;
    __u32 pid = visible_pid(child);
    bool borrows = BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm);
    if (!borrows && !settings.follow)
        return 0;
    /* Watched from here on, or its own children could be missed. */
    if (bpf_map_update_elem(&watched, &pid, &pid, BPF_ANY))
        __sync_fetch_and_add(&shared.lifecycle_drops, 1);
    else
        send_lifecycle(borrows ? WIRE_VFORKED : WIRE_FORKED, pid, parent_pid);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = known_thread(task);
    __u32 pid = visible_pid(task);

    if (thread) {
        thread->pid = 0;
        forget_open_calls(thread);
    }
    /* Whichever thread called exec is the leader now. */
    if (bpf_map_update_elem(&watched, &pid, &pid, BPF_EXIST) == 0)
        send_lifecycle(WIRE_EXECED, pid, 0);
    return 0;
}

static __always_inline void report_exit(struct task_struct *task)
{
    __u32 pid = visible_pid(task);

    __u32 *anchor = bpf_map_lookup_elem(&watched, &pid);
    if (!anchor)
        return;
    if (BPF_CORE_READ(task, signal, live.counter) == 0) {
        __u32 status = BPF_CORE_READ(task, signal, group_exit_code) ?: task->exit_code;

        /* Two threads can both find that none is left; one of them deletes the pid. */
        if (bpf_map_delete_elem(&watched, &pid) == 0)
            send_lifecycle(WIRE_EXITED, pid, status);
        return;
    }
    if (*anchor == visible_id(task) && !(BPF_CORE_READ(task, signal, flags) & GROUP_EXIT_FLAG) &&
        !BPF_CORE_READ(task, signal, group_exec_task))
        send_lifecycle(WIRE_ANCHOR_ENDED, pid, *anchor);

    struct thread *thread = known_thread(task);
    if (thread && thread->pid && ring_waiting() < settings.drop_level) {
        begin_call(thread, WIRE_THREAD_ENDED, 0, 0);
        thread->call.gate_order = read_gate_order(pid);
        /* Its memory may be gone by now. The gate's lanes tell of the end too, only later. */
        if (thread->call.gate_order || !bpf_map_lookup_elem(&gates, &pid))
            bpf_ringbuf_output(&ring, &thread->call, sizeof(thread->call), BPF_RB_NO_WAKEUP);
    }
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 key = (__u64)task;

    report_exit(task);
    bpf_map_delete_elem(&spare_threads, &key);
    if (task->ptrace)
        forget_hold(task);
    return 0;
}

/* Lets memtrace tell whether the launched command got a signal that memtrace got too. */
SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
    __u64 number = context->args[0];

    if (number < WIRE_SIGNAL_COUNT && visible_pid((void *)context->args[2]) == shared.command_pid)
        shared.command_signalled_ns[number & (WIRE_SIGNAL_COUNT - 1)] = bpf_ktime_get_ns();
    return 0;
}
