/*
 * Lists the loaded libraries each time the dynamic loader has changed them. Userspace may get to a
 * stack long after its library is gone, so the list travels in order with the calls.
 */
#pragma once

#include "stack_copy.bpf.h"
#include "wire/loader.h"

enum {
    MAX_LIST_ROUNDS = 1 << 17, /* one for each library, namespace and retry */
    MAX_LOCK_WAIT_NS = 1000000,
    ERROR_BUSY = 16,
};

struct library_walk {
    struct thread *thread;
    __u64 next_library;
    __u64 next_namespace;
    __u64 wait_end_ns; /* 0 until the first wait */
};

static long note_inode(struct task_struct *task, struct vm_area_struct *area, __u64 *inode)
{
    *inode = BPF_CORE_READ(area, vm_file, f_inode, i_ino);
    return 0;
}

static __always_inline bool enter_namespace(struct library_walk *walk)
{
    struct loader_debug *debug = (void *)walk->thread->window;

    if (bpf_probe_read_user(debug, sizeof(*debug), (void *)walk->next_namespace))
        return false;
    walk->next_library = debug->first_library;
    walk->next_namespace = debug->version >= 2 ? debug->next_namespace : 0;
    return true;
}

/*
 * bpf_find_vma only tries the lock of the mappings, which another thread or tracer may hold.
 * Without its inode, a library that is soon unloaded has no names, so each list may wait for a
 * moment.
 */
static __always_inline bool may_wait(struct library_walk *walk)
{
    __u64 now_ns = bpf_ktime_get_ns();

    if (!walk->wait_end_ns)
        walk->wait_end_ns = now_ns + MAX_LOCK_WAIT_NS;
    return now_ns < walk->wait_end_ns;
}

static long send_library(__u32 index, struct library_walk *walk)
{
    struct thread *thread = walk->thread;
    struct loader_library *entry = (void *)thread->window;
    __u64 inode = 0;

    if (!walk->next_library)
        return !walk->next_namespace || !enter_namespace(walk);
    if (thread->call.size == LOADER_MAX_LIBRARIES || ring_waiting() > settings.drop_level ||
        bpf_probe_read_user(entry, sizeof(*entry), (void *)walk->next_library))
        return 1;

    long result =
        bpf_find_vma(bpf_get_current_task_btf(), entry->dynamic_address, note_inode, &inode, 0);
    if (result == -ERROR_BUSY && may_wait(walk))
        return 0;

    struct wire_library *library = bpf_ringbuf_reserve(&ring, sizeof(*library), 0);
    if (!library)
        return 1;
    library->header = thread->call.header;
    library->header.type = WIRE_LIBRARY;
    library->bias = entry->bias;
    library->dynamic_address = entry->dynamic_address;
    library->inode = inode;
    bpf_probe_read_user_str(library->path, sizeof(library->path), (void *)entry->path);
    bpf_ringbuf_submit(library, BPF_RB_NO_WAKEUP);
    walk->next_library = entry->next;
    thread->call.size++;
    return 0;
}

static __noinline void report_loader_change(struct wire_process *process, struct thread *thread)
{
    struct library_walk walk = {.thread = thread, .next_namespace = process->debug_address};
    if (process->debug_is_pointer)
        read_user_word(process->debug_address, &walk.next_namespace);

    bool readable = enter_namespace(&walk);
    /* Nothing can take an unloaded library's place before the list is consistent again. */
    if (readable && ((struct loader_debug *)thread->window)->state != 0)
        return;
    /* The loader's lock lets one thread at a time in here. */
    begin_call(thread, WIRE_LOADER_CHANGED, ++process->loader_changes, 0);
    if (readable)
        bpf_loop(MAX_LIST_ROUNDS, send_library, &walk, 0);
    if (!readable || walk.next_library || walk.next_namespace)
        thread->call.size = -1;
    send_call(process, thread);
}
