/* Sends the rest of a stack to userspace when the walk meets an address without a rule. */
#pragma once

#include "ring.bpf.h"

enum {
    MAX_STACK_BYTES = 16 << 20,
    UNKNOWN_STACK_BYTES = 256 << 10, /* for a coroutine's stack, whose top is not known */
    MAX_SIGNAL_FRAME_BYTES = 16 << 10,
    MAX_BYTES_BELOW_GO = 64 << 10, /* of the C frames that a goroutine has called */
};

static long copy_page(__u32 index, struct thread **context)
{
    struct thread *thread = *context;
    __u64 address = thread->copy_next;

    if (address >= thread->copy_end || ring_waiting() > settings.copy_level)
        return 1;
    struct wire_stack_page *page = bpf_ringbuf_reserve(&ring, sizeof(*page), 0);
    if (!page)
        return 1;
    page->header = thread->call.header;
    page->header.type = WIRE_STACK_PAGE;
    page->address = address;
    thread->copy_next = address + ARCH_MIN_PAGE_BYTES;
    /* The untouched middle of a large frame is not there, and is not needed. */
    if (bpf_probe_read_user(page->bytes, ARCH_MIN_PAGE_BYTES, (void *)address)) {
        bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
        return 0;
    }
    bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
    thread->copied_bytes += ARCH_MIN_PAGE_BYTES;
    return 0;
}

static __always_inline void copy_range(struct thread *thread, __u64 start, __u64 end)
{
    thread->copy_next = start & ~(__u64)(ARCH_MIN_PAGE_BYTES - 1);
    thread->copy_end = end;
    bpf_loop(MAX_STACK_BYTES / ARCH_MIN_PAGE_BYTES, copy_page, &thread, 0);
}

/* The main stack ends at the program's arguments, and a thread's at its control block. */
static __always_inline __u64 stack_top(struct task_struct *task, __u64 sp)
{
    __u64 main_top = BPF_CORE_READ(task, mm, start_stack);
    __u64 thread_top = thread_pointer(task);

    if (thread_top - sp < MAX_STACK_BYTES)
        return thread_top;
    if (main_top - sp < MAX_STACK_BYTES)
        return main_top;
    return sp + UNKNOWN_STACK_BYTES;
}

struct context_search {
    __u64 base;
    __u64 size;
    __u64 interrupted_sp;
};

/* The kernel's ucontext_t, near the top of an alternate stack, describes that same stack. */
static long find_signal_context(__u32 index, struct context_search *search)
{
    __u64 top = (search->base + search->size) & ~15ULL;
    __u64 context = top - (__u64)(index + 1) * 16;
    __u64 stack[3];

    if (bpf_probe_read_user(stack, sizeof(stack), (void *)(context + UNWIND_CONTEXT_STACK)) ||
        stack[0] != search->base || stack[2] != search->size)
        return 0;
    read_user_word(context + UNWIND_CONTEXT_SP, &search->interrupted_sp);
    return 1;
}

struct goroutine_search {
    __u64 go_call;
    __u64 first_slot;
    __u64 return_slot; /* the latest word that leads back to where Go calls C */
    __u64 start;       /* of the part of the goroutine's stack that is in use */
    __u64 end;
};

/* A goroutine begins with the bounds of its stack. */
static __always_inline bool read_goroutine(__u64 place, struct goroutine_search *search)
{
    __u64 saved[2];
    __u64 bounds[2];

    if (bpf_probe_read_user(saved, sizeof(saved), (void *)place))
        return false;

    __u64 depth = saved[UNWIND_GO_DEPTH_WORD];
    if (bpf_probe_read_user(bounds, sizeof(bounds), (void *)saved[!UNWIND_GO_DEPTH_WORD]) ||
        bounds[0] >= bounds[1] || !depth || depth > bounds[1] - bounds[0] ||
        (bounds[0] | bounds[1] | depth) % 8)
        return false;
    search->start = bounds[1] - depth;
    search->end = depth < UNKNOWN_STACK_BYTES ? bounds[1] : search->start + UNKNOWN_STACK_BYTES;
    return true;
}

static long find_goroutine(__u32 index, struct goroutine_search *search)
{
    __u64 slot = search->first_slot + (__u64)index * 8;
    __u64 word;

    if (!read_user_word(slot, &word))
        return 1;
    if (unwind_code_address(word) - search->go_call < UNWIND_GO_CALL_BYTES)
        search->return_slot = slot;

    __u64 distance = slot - search->return_slot;
    return distance >= UNWIND_GO_NEAR_SLOT && distance <= UNWIND_GO_FAR_SLOT &&
           (distance - UNWIND_GO_NEAR_SLOT) % UNWIND_GO_SLOT_STEP == 0 &&
           read_goroutine(slot, search);
}

/* C runs on its thread's stack, and its callers in Go on another. */
static __always_inline void copy_goroutine(struct thread *thread, __u64 sp)
{
    struct goroutine_search search = {.go_call =
                                          go_calls[thread->call.header.slot % WIRE_MAX_PROCESSES],
                                      .first_slot = sp - UNWIND_GO_BYTES_BELOW};

    if (search.go_call)
        bpf_loop(MAX_BYTES_BELOW_GO / 8, find_goroutine, &search, 0);
    if (search.end)
        copy_range(thread, search.start, search.end);
}

/* Returns false if the ring has no room for it. */
static __noinline bool copy_stack(struct thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct unwind_cursor *cursor = &thread->cursor;
    __u64 sp = cursor->sp;

    if (ring_waiting() > settings.copy_level)
        return false;
    struct wire_stack_registers *registers = bpf_ringbuf_reserve(&ring, sizeof(*registers), 0);
    if (!registers)
        return false;
    registers->header = thread->call.header;
    registers->header.type = WIRE_STACK_REGISTERS;
    unwind_save_position(cursor, &registers->position, read_user_stack, NULL);
    bpf_ringbuf_submit(registers, BPF_RB_NO_WAKEUP);

    struct context_search search = {.base = task->sas_ss_sp, .size = task->sas_ss_size};
    if (sp - search.base < search.size) {
        copy_range(thread, sp, search.base + search.size);
        bpf_loop(MAX_SIGNAL_FRAME_BYTES / 16, find_signal_context, &search, 0);
        sp = search.interrupted_sp;
    }
    /* An interrupted function may keep saved registers in the red zone. */
    if (sp)
        copy_range(thread, sp - ARCH_RED_ZONE_BYTES, stack_top(task, sp));
    copy_goroutine(thread, sp);
    return true;
}
