/*
 * The uprobe programs. One runs at the entry of every probed function and one at every return; the
 * attach cookie says what the function does.
 *
 * A free is sent on entry and an allocation on return, so the ring's order never has two owners of
 * one address. realloc and mremap send both.
 */
#include "lifecycle.bpf.h"
#include "loader.bpf.h"
#include "registers_x86.bpf.h"

/* The kernel lets only GPL-compatible programs read user memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    /*
     * An allocator's calls to itself lie closer than this to the outer call. A signal handler's
     * calls lie further away, beyond the kernel's signal frame, and count on their own.
     */
    NESTING_REACH = 1024,
    MAP_FLAGS_ARGUMENT = 3,
    MAP_FIXED_FLAG = 0x10,
    MAP_ANONYMOUS_FLAG = 0x20,
};

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} no_programs SEC(".maps");

/*
 * From Linux 6.13 a program with a large frame gets a per-CPU stack, which the next run overwrites
 * if this one is preempted. A program that contains a tail call keeps the task's own stack.
 */
static __always_inline void keep_task_stack(struct pt_regs *regs)
{
    if (shared.always_zero)
        bpf_tail_call(regs, &no_programs, 0);
}

static __always_inline struct wire_process *process_for(union wire_cookie cookie)
{
    return &processes[cookie.ticket & (WIRE_MAX_PROCESSES - 1)];
}

/* Links can fire for other processes too: in a vfork child, and perf links at any return. */
static __always_inline struct thread *thread_for(struct wire_process *process,
                                                 union wire_cookie cookie)
{
    if (process->ticket != cookie.ticket)
        return NULL;

    struct thread *thread = current_thread();
    if (!thread) {
        count_drop(process);
        return NULL;
    }
    if (thread->pid != process->pid ||
        (thread->is_borrower != cookie.for_borrower && !settings.links_cover_borrowers))
        return NULL;
    thread->call.header.slot = cookie.ticket & (WIRE_MAX_PROCESSES - 1);
    thread->call.header.site = cookie.site;
    return thread;
}

static __always_inline struct open_call *innermost_call(struct thread *thread)
{
    return &thread->open_calls[(thread->open_count - 1) & (MAX_OPEN_CALLS - 1)];
}

/*
 * Whether the call can still return. longjmp can abandon one, and its slot is then soon reused.
 * Until then the slot points at the kernel's return trampoline, which starts a page.
 */
static __always_inline bool is_still_open(struct open_call *call)
{
    __u64 target = 0;

    read_user_word(call->sp, &target);
    return target && !(target & (WIRE_PAGE_SIZE - 1));
}

/* Whether the function entered at `slot` works for an outer call, which alone counts. */
static __noinline bool is_inner_call(struct thread *thread, __u64 slot, bool is_mapping)
{
    for (int i = 0; i < MAX_OPEN_CALLS && thread->open_count; i++) {
        struct open_call *outer = innermost_call(thread);

        if (is_still_open(outer)) {
            if (outer->sp < slot) /* a signal handler on an alternate stack */
                return false;
            return outer->sp - slot < NESTING_REACH || (is_mapping && outer->action < WIRE_MAP);
        }
        thread->open_count--;
    }
    return false;
}

static __always_inline __u64 requested_size(struct thread *thread, union wire_cookie cookie)
{
    __u64 size = thread->arguments[cookie.size_argument];

    if (cookie.count_argument != WIRE_NO_ARGUMENT)
        size *= thread->arguments[cookie.count_argument];
    return size;
}

static __always_inline void open_call(struct thread *thread, struct open_call call)
{
    if (thread->open_count >= MAX_OPEN_CALLS)
        thread->open_count = 0; /* only abandoned calls pile up this high */
    thread->open_count++;
    *innermost_call(thread) = call;
}

static __always_inline int handle_entry(struct pt_regs *regs)
{
    union wire_cookie cookie = {.bits = bpf_get_attach_cookie(regs)};
    struct wire_process *process = process_for(cookie);
    struct thread *thread = thread_for(process, cookie);
    __u32 action = cookie.action;

    keep_task_stack(regs);
    if (!thread)
        return 0;
    if (action == WIRE_LOADER) {
        report_loader_change(process, thread);
        return 0;
    }

    __u64 slot = return_slot_at_entry(regs, cookie);
    if (!process->recording ||
        (thread->open_count && is_inner_call(thread, slot, action >= WIRE_MAP)))
        return 0;

    load_arguments(thread, regs);
    __u64 pointer = thread->arguments[cookie.pointer_argument];
    __u64 size = requested_size(thread, cookie);
    if (action == WIRE_REALLOCATE && !pointer)
        action = WIRE_ALLOCATE;
    if (action != WIRE_RELEASE && action != WIRE_UNMAP) {
        __u32 map_flags = thread->arguments[MAP_FLAGS_ARGUMENT];

        open_call(thread, (struct open_call){slot, pointer, size, action, map_flags});
    }
    if (!pointer)
        return 0;

    if (action == WIRE_RELEASE)
        begin_call(thread, WIRE_FREED, pointer, 0);
    else if (action == WIRE_REALLOCATE)
        begin_call(thread, WIRE_REALLOC_BEGUN, pointer, 0);
    else if (action == WIRE_UNMAP)
        begin_call(thread, WIRE_UNMAPPED, pointer, size);
    else if (action == WIRE_REMAP)
        begin_call(thread, WIRE_REMAP_BEGUN, pointer, thread->arguments[1]);
    else
        return 0;
    if (action != WIRE_UNMAP)
        walk_from_entry(process, thread, regs, slot);
    send_call(process, thread);
    return 0;
}

/* Takes the call that returns through `slot`, and drops abandoned ones above it. */
static __always_inline struct open_call *close_call(struct thread *thread, __u64 slot)
{
    for (__u32 count = MAX_OPEN_CALLS; count > 0; count--) {
        if (count <= thread->open_count && thread->open_calls[count - 1].sp == slot) {
            thread->open_count = count - 1;
            return &thread->open_calls[count - 1];
        }
    }
    return NULL;
}

/* Begins the record of a call that has returned. Returns false if there is nothing to tell. */
static __always_inline bool begin_result(struct wire_process *process, struct thread *thread,
                                         struct open_call *call, __u64 result)
{
    enum wire_type type = WIRE_ALLOCATED;

    if (call->action == WIRE_ALLOCATE_OUT) {
        if ((__u32)result != 0)
            return false;
        if (!read_user_word(call->pointer, &result))
            count_drop(process);
    } else if (call->action == WIRE_REALLOCATE) {
        type = WIRE_REALLOC_ENDED;
    } else if (call->action == WIRE_MAP) {
        /* A file's mapping matters only where it may replace an anonymous one. */
        if (result == -1 || !(call->map_flags & (MAP_ANONYMOUS_FLAG | MAP_FIXED_FLAG)))
            return false;
        type = call->map_flags & MAP_ANONYMOUS_FLAG ? WIRE_MAPPED : WIRE_UNMAPPED;
    } else if (call->action == WIRE_REMAP) {
        type = WIRE_REMAP_ENDED;
    }
    begin_call(thread, type, result, call->size);
    thread->call.map_flags = call->map_flags;
    return result || type != WIRE_ALLOCATED;
}

static __always_inline int handle_return(struct pt_regs *regs)
{
    union wire_cookie cookie = {.bits = bpf_get_attach_cookie(regs)};
    struct wire_process *process = process_for(cookie);
    struct thread *thread = thread_for(process, cookie);

    keep_task_stack(regs);
    if (!thread)
        return 0;
    struct open_call *call = close_call(thread, return_slot_after_return(regs));
    if (!call || !begin_result(process, thread, call, return_value(regs)))
        return 0;
    if (thread->call.header.type == WIRE_ALLOCATED || thread->call.header.type == WIRE_MAPPED)
        walk_from_return(process, thread, regs);
    send_call(process, thread);
    return 0;
}

SEC("uprobe")
int on_entry(struct pt_regs *regs)
{
    return handle_entry(regs);
}

SEC("uretprobe")
int on_return(struct pt_regs *regs)
{
    return handle_return(regs);
}
