/*
 * Samples page faults, to tell who first touches memory that no call explains. Only faults in user
 * mode are counted, so this never runs inside one of the other programs.
 */
#pragma once

#include "shared_memory.bpf.h"
#include "walk.bpf.h"

static long judge_area(struct task_struct *task, struct vm_area_struct *area, __u64 *is_cached)
{
    struct file *file = area->vm_file;

    *is_cached = file && !is_memory_file(file);
    return 0;
}

/* A process's slot, by its pid. A thread's inherited perf event has no cookie that could tell. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, WIRE_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, __u32);
} touching SEC(".maps");

SEC("perf_event")
int on_fault(struct bpf_perf_event_data *context)
{
    __u64 address = context->addr;
    __u64 is_cached = false;

    bpf_find_vma(bpf_get_current_task_btf(), address, judge_area, &is_cached, 0);

    struct thread *thread = is_cached ? NULL : current_thread();
    if (!thread)
        return 0;

    __u32 pid = thread->pid;
    __u32 *known = bpf_map_lookup_elem(&touching, &pid);
    if (!known)
        return 0;

    __u32 slot = *known & (WIRE_MAX_PROCESSES - 1);
    struct wire_process *process = &processes[slot];
    /* A sample is not worth holding the thread for, nor a place in a ring that is filling. */
    if (!process->ticket || !process->recording || process->pid != pid ||
        ring_waiting() > settings.wake_level)
        return 0;

    /* The thread's next call must still tell of a return that was lost. */
    __u32 lost_return = thread->lost_return;
    thread->lost_return = false;
    thread->call.header.slot = slot;
    begin_call(thread, WIRE_TOUCHED, address & -machine.page_bytes,
               WIRE_FAULTS_PER_TOUCH * machine.page_bytes);
    thread->lost_return = lost_return;
    thread->window_size = 0;
    thread->cursor = cursor_at_interruption();
    walk_stack(process, thread);
    thread->copied_bytes = 0;
    send_call(process, thread);
    return 0;
}
