/*
 * The uprobe programs. One runs at the entry of every probed function and one at every exit; the
 * attach cookie says what the function does.
 *
 * A free is sent on entry and an allocation on return, so the ring's order never has two owners of
 * one address. realloc and mremap send both.
 *
 * The verifier checks a static function again for each path that leads to it, and a global one only
 * once. So the functions with the most branches are global, which shortens every start. The
 * verifier makes each of them test its pointers for null, and return a number.
 */
#include "annotations.bpf.h"
#include "cost.bpf.h"
#include "lifecycle.bpf.h"
#include "loader.bpf.h"
#include "milestones.bpf.h"
#include "open_calls.bpf.h"
#include "pause.bpf.h"
#include "sampling.bpf.h"
#include "touches.bpf.h"
#include "walk.bpf.h"

/* The kernel lets only GPL-compatible programs read user memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    MAX_STRING_PAGES = 1 << 16,

    REQUEST_TRACE_ME = 0,
    REQUEST_ATTACH = 16,
    REQUEST_SEIZE = 0x4206,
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

/*
 * Links can fire for other processes too: in a vfork child, or one that inherited them. While
 * links are replaced both sets fire, the newer first, and a thread changes over between two hits.
 */
static __always_inline struct thread *thread_for(struct wire_process *process,
                                                 union wire_cookie cookie)
{
    __u32 ticket = process->ticket;

    if (cookie.ticket != ticket && cookie.ticket != process->previous_ticket)
        return NULL;

    struct thread *thread = current_thread();
    if (!thread) {
        count_drop(process);
        return NULL;
    }
    if (thread->pid != process->pid || (cookie.ticket != ticket && thread->ticket == ticket) ||
        (thread->is_borrower != cookie.for_borrower && !process->perf_links && !cookie.is_shared))
        return NULL;
    if (process->gating == WIRE_IS_GATED && thread->ticket != cookie.ticket)
        forget_heap_calls(thread);
    thread->ticket = cookie.ticket;
    thread->call.header.slot = cookie.ticket & (WIRE_MAX_PROCESSES - 1);
    return thread;
}

static __always_inline __u64 requested_size(struct thread *thread, union wire_cookie cookie)
{
    __u64 size = thread->arguments[cookie.size_argument];

    if (cookie.count_argument != WIRE_NO_ARGUMENT)
        size *= thread->arguments[cookie.count_argument];
    return size;
}

/* The flags that the record of an mmap or a shmat gets, if it is one that is recorded. */
__noinline int flags_of_mapping(struct thread *thread, bool is_shmat)
{
    if (!thread)
        return 0;

    const __u64 *arguments = thread->arguments;

    if (is_shmat)
        return WIRE_SHARED;
    return wire_flags_of_mmap(arguments[0], arguments[WIRE_PROTECTION_ARGUMENT],
                              arguments[WIRE_MAP_FLAGS_ARGUMENT]) |
           (wire_may_be_shared(arguments[WIRE_MAP_FLAGS_ARGUMENT]) &&
                    descriptor_is_of_memory(arguments[WIRE_DESCRIPTOR_ARGUMENT])
                ? WIRE_SHARED
                : 0);
}

/* Notes a call whose result matters. */
static __always_inline struct open_call *await_return(struct thread *thread, struct pt_regs *regs,
                                                      union wire_cookie cookie, __u64 slot,
                                                      __u64 probe)
{
    struct open_call *call = open_call(thread);

    *call = (struct open_call){
        .sp = slot,
        .probe_address = probe,
        .caller = caller_frame(regs, cookie),
        .pointer = thread->arguments[cookie.pointer_argument],
        .size = requested_size(thread, cookie),
        .action = cookie.action,
        .may_vanish = cookie.may_vanish,
        .map_flags = thread->arguments[WIRE_MAP_FLAGS_ARGUMENT],
    };
    if (call->action == WIRE_REALLOCATE && !call->pointer)
        call->action = WIRE_ALLOCATE;
    call->return_address = return_address_at(regs, cookie, slot);
    if (cookie.action < WIRE_MAP)
        thread->newest_block = 0;
    return call;
}

static long ignore_mapping(struct task_struct *task, struct vm_area_struct *area, void *unused)
{
    return 0;
}

/*
 * After the system call, another thread can have mapped the address again, and its record may come
 * first. That record also ends the old mapping, so munmap's is then left out.
 */
static __noinline bool is_mapped_again(__u64 address)
{
    return bpf_find_vma(bpf_get_current_task_btf(), address, ignore_mapping, NULL, 0) == 0;
}

/* Begins the record of a call that gives up `pointer`. Returns false for other calls. */
static __always_inline bool begin_release(struct thread *thread, union wire_cookie cookie,
                                          __u64 pointer)
{
    enum wire_type type = WIRE_REALLOC_BEGUN;

    if (cookie.action == WIRE_RELEASE)
        type = WIRE_FREED;
    else if (cookie.action == WIRE_UNMAP)
        type = cookie.size_argument == WIRE_NO_ARGUMENT ? WIRE_DETACHED : WIRE_UNMAPPED;
    else if (cookie.action == WIRE_REMAP)
        type = WIRE_REMAP_BEGUN;
    else if (cookie.action != WIRE_REALLOCATE && cookie.action != WIRE_RESIZE_IN_PLACE)
        return false;
    if (type == WIRE_UNMAPPED && cookie.is_late && is_mapped_again(pointer))
        return false;
    /* munmap and mremap have the size as their second argument. */
    begin_call(thread, type, pointer,
               thread->arguments[type == WIRE_FREED ? cookie.count_argument : 1]);
    return true;
}

/* Begins the record of an entry. Returns false if it has none. */
static __always_inline bool begin_entry(const struct wire_process *process, struct thread *thread,
                                        struct pt_regs *regs, union wire_cookie cookie, __u64 slot,
                                        __u64 probe)
{
    enum nesting nesting =
        thread->open_count ? find_nesting(thread, slot, probe, cookie.action) : OUTERMOST;
    bool serves_heap =
        nesting == SERVES_HEAP || (cookie.action >= WIRE_MAP && process->gating == WIRE_IS_GATED &&
                                   serves_gated_call(thread, process->pid, slot));
    __u16 flags = serves_heap ? WIRE_FOR_ALLOCATOR : 0;

    /* Given a buffer, such a function fills that and allocates nothing. */
    if (nesting == INNER ||
        (cookie.action == WIRE_ALLOCATE_STRING && thread->arguments[cookie.pointer_argument]))
        return false;
    if (cookie.action == WIRE_MAP)
        flags |= flags_of_mapping(thread, cookie.size_argument == WIRE_NO_ARGUMENT);
    if (wire_action_has_result(cookie.action))
        await_return(thread, regs, cookie, slot, probe)->flags = flags;

    __u64 pointer = thread->arguments[cookie.pointer_argument];
    if (!pointer || !begin_release(thread, cookie, pointer))
        return false;
    if (pointer == thread->newest_block)
        thread->newest_block = 0;
    if (settings.sample_interval && sampler_is_newest(&thread->sampler, pointer))
        flags |= WIRE_TEMPORARY;
    thread->call.header.flags |= flags;
    return true;
}

/* In sampled mode a free makes no finding, and so needs no stack. */
static __always_inline bool entry_needs_stack(const struct wire_call *call)
{
    const struct wire_header *header = &call->header;

    if (header->type == WIRE_ANNOTATED)
        return annotation_needs_stack(call->size, settings.sample_interval != 0);
    if (header->type == WIRE_FREED || header->type == WIRE_REALLOC_BEGUN)
        return !settings.sample_interval;
    return header->type == WIRE_ALLOCATED || header->type == WIRE_OBJECT_MADE ||
           (header->type == WIRE_REMAP_BEGUN && !(header->flags & WIRE_FOR_ALLOCATOR));
}

static __always_inline void load_arguments(struct thread *thread, struct pt_regs *regs)
{
#pragma unroll
    for (int i = 0; i < ARCH_ARGUMENT_REGISTERS; i++)
        thread->arguments[i] = argument_at(regs, i);
}

static __always_inline void enter(struct pt_regs *regs, union wire_cookie cookie,
                                  struct wire_process *process, struct thread *thread)
{
    if (cookie.action == WIRE_LOADER) {
        report_loader_change(process, thread);
        return;
    }
    if (cookie.action == WIRE_MILESTONE) {
        report_milestone(process, thread, regs, cookie);
        return;
    }
    if (!process->recording)
        return;

    __u64 slot = return_slot(regs, cookie);
    __u64 probe = probe_address(regs);

    if (process->gating == WIRE_MAY_MOVE && is_under_return_probe())
        process->has_return_probes = true;
    load_arguments(thread, regs);
    note_present_call(thread, regs, cookie, slot);
    if (cookie.action == WIRE_ANNOTATE ? !begin_annotation(process, thread)
        : settings.sample_interval && cookie.action == WIRE_GATE
            ? !begin_gate_call(process, thread, cookie, slot, probe)
            : !begin_entry(process, thread, regs, cookie, slot, probe))
        return;
    if (entry_needs_stack(&thread->call)) {
        start_cursor(thread, slot, return_in_register(regs, cookie), caller_frame(regs, cookie));
        /* A custom allocator may free what it took from malloc unseen, inside its own calls. */
        if (cookie.action < WIRE_GATE &&
            (repeats_recent_free(thread, thread->call.address, probe) ||
             (cookie.action == WIRE_RELEASE && cookie.is_lenient) ||
             (process->has_custom && !cookie.custom)))
            thread->call.header.flags |= WIRE_MAY_REPEAT;
        walk_stack(process, thread);
    }
    if (send_call(process, thread) && cookie.action == WIRE_ANNOTATE)
        send_batch(process, thread);
}

static long measure_string(__u32 index, struct thread **context)
{
    struct thread *thread = *context;
    struct wire_call *call = &thread->call;
    long length = bpf_probe_read_user_str(thread->window, WINDOW_SIZE,
                                          (void *)(call->address + call->size - 1));

    call->size += length > 0 ? length - 1 : 0;
    return length != WINDOW_SIZE;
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
    } else if (call->action == WIRE_RESIZE_IN_PLACE) {
        type = WIRE_REALLOC_ENDED;
        result = result >= call->size ? call->pointer : 0;
    } else if (call->action == WIRE_MAP) {
        if (result == -1)
            return false;
        type = (call->map_flags & WIRE_MAP_ANONYMOUS) || (call->flags & WIRE_SHARED)
                   ? WIRE_MAPPED
                   : WIRE_UNMAPPED;
        call->size = call->size ?: size_of_segment(result);
    } else if (call->action == WIRE_REMAP) {
        type = WIRE_REMAP_ENDED;
    } else if (call->action == WIRE_MOVE_BREAK) {
        if (result == -1 || !call->size)
            return false;
        type = WIRE_BREAK_MOVED;
    } else if (call->action == WIRE_PTRACE) {
        __u32 request = call->size;

        if (result != -1 || !can_hold(process) ||
            (request != REQUEST_TRACE_ME && request != REQUEST_ATTACH && request != REQUEST_SEIZE))
            return false;
        type = WIRE_PTRACE_FAILED;
    }
    /* An operator new that only passed on malloc's block adds nothing. */
    if (type == WIRE_ALLOCATED && (!result || result == thread->newest_block))
        return false;
    if (call->action < WIRE_MAP)
        thread->newest_block = result;
    begin_call(thread, type, result, call->size);
    thread->call.header.flags |= call->flags | (type == WIRE_UNMAPPED ? WIRE_REPLACED : 0);
    thread->call.map_flags = call->map_flags;
    return true;
}

static __always_inline void leave(struct pt_regs *regs, union wire_cookie cookie,
                                  struct wire_process *process, struct thread *thread)
{
    if (!is_leaving(regs, cookie))
        return;
    if (cookie.reenters) {
        expect_repeated_free(thread);
        return;
    }

    __u64 slot = return_slot(regs, cookie);
    struct open_call *call = call_at(thread, slot);

    /* Inner calls pass here too, and those of other functions that share the exit. */
    note_present_call(thread, regs, cookie, slot);
    if (!call || !is_still_open(thread, call, slot))
        return;
    close_call(thread, call);
    if (cookie.result == WIRE_HANDED_ON ||
        !begin_result(process, thread, call, return_value(regs, cookie)))
        return;
    if (process->gating == WIRE_IS_GATED && call->action < WIRE_MAP &&
        returns_to_gate(process->pid, return_address_at(regs, cookie, slot)))
        return;
    if (call->action == WIRE_ALLOCATE_STRING) {
        struct thread *context = thread;

        thread->call.size = 1;
        bpf_loop(MAX_STRING_PAGES, measure_string, &context, 0);
    }

    enum wire_type type = thread->call.header.type;
    bool needs_stack =
        type == WIRE_ALLOCATED ||
        ((type == WIRE_MAPPED || type == WIRE_BREAK_MOVED) && !(call->flags & WIRE_FOR_ALLOCATOR));
    if (settings.sample_interval && (type == WIRE_ALLOCATED || type == WIRE_REALLOC_ENDED) &&
        thread->call.address) {
        needs_stack = takes_sample(process, thread, &thread->sampler);
        if (!needs_stack && type == WIRE_ALLOCATED)
            return;
        /* This reads as a realloc that has only freed the old block. */
        if (!needs_stack)
            thread->call.address = thread->call.size = 0;
    }
    if (needs_stack) {
        start_cursor(thread, slot, call->return_address, call->caller);
        walk_stack(process, thread);
    }
    send_call(process, thread);
}

/* Returns 0 outside the set, whose probes can fire in other processes too. */
__noinline __u32 ticket_in_set(__u32 set)
{
    struct thread *thread = current_thread();
    __u32 pid = thread ? thread->pid : visible_pid(bpf_get_current_task_btf());
    struct wire_member *member = bpf_map_lookup_elem(&members, &pid);

    return member && (member->sets >> (set & (WIRE_MAX_SETS - 1)) & 1) ? member->ticket : 0;
}

static __always_inline int serve_hit(struct pt_regs *regs, bool is_entry)
{
    union wire_cookie cookie = {.bits = bpf_get_attach_cookie(regs)};

    if (cookie.is_shared)
        cookie.ticket = ticket_in_set(cookie.ticket);
    if (cookie.is_shared && !cookie.ticket)
        return 0;

    struct wire_process *process = process_for(cookie);
    struct thread *thread = thread_for(process, cookie);

    keep_task_stack(regs);
    if (!thread)
        return 0;
    cost_begin(thread);
    if (is_entry)
        enter(regs, cookie, process, thread);
    else
        leave(regs, cookie, process, thread);
    cost_end(process, thread, cookie);
    return 0;
}

SEC("uprobe")
int on_entry(struct pt_regs *regs)
{
    return serve_hit(regs, true);
}

SEC("uprobe")
int on_leave(struct pt_regs *regs)
{
    return serve_hit(regs, false);
}
