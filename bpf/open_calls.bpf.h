/* The calls that a thread is inside. Allocators call themselves, and only the outermost counts. */
#pragma once

#include "arch/gate_support.h"
#include "stack_copy.bpf.h"

/* Another tracer's return probe puts the kernel's trampoline in the slot, which starts a page. */
static __always_inline bool may_be_trampoline(__u64 address)
{
    return !(address & (ARCH_MIN_PAGE_BYTES - 1));
}

/* A spliced gate replaces the return address of a call that it awaits. */
static __noinline bool is_gates_return(__u64 address)
{
    __u64 word = 0;

    read_user_word(address, &word);
    return word >> ARCH_SPLICED_RETURN_SHIFT == ARCH_SPLICED_RETURN_MARK;
}

static __noinline __u64 return_behind_gate(__u64 address)
{
    __u64 word = 0;

    read_user_word(address, &word);
    if (word >> ARCH_SPLICED_RETURN_SHIFT != ARCH_SPLICED_RETURN_MARK)
        return address;

    __u64 called = arch_called_by_return(address, word);
    read_user_word(called - sizeof(word), &word);
    read_user_word(arch_true_return_place(address, called, word), &word);
    return word;
}

static __always_inline __u64 true_return_address(__u64 slot, __u64 found)
{
    if (!may_be_trampoline(found))
        return found;

    struct task_struct *task = bpf_get_current_task_btf();
    struct return_instance *newest = BPF_CORE_READ(task, utask, return_instances);

    return BPF_CORE_READ(newest, stack) == return_probe_stack(slot)
               ? BPF_CORE_READ(newest, orig_ret_vaddr)
               : found;
}

/*
 * An exception or longjmp can abandon a call, and its slot is then soon reused. A slot that cannot
 * be read shows nothing if the thread is at a `slot` close by: the kernel is only moving that page.
 */
static __always_inline bool is_still_open(struct thread *thread, struct open_call *call, __u64 slot)
{
    struct unwind_call outer = call_from(call->sp, call->return_address, call->caller);
    __u64 target = 0;

    if (ARCH_SEEKS_RETURNS)
        target = find_return(thread, &outer, 0);
    else if (!call->return_address || !read_user_word(call->sp, &target))
        return call->sp - slot < WIRE_MAPPING_REACH;
    return target &&
           (target == call->return_address || may_be_trampoline(target) || is_gates_return(target));
}

static __always_inline void close_call(struct thread *thread, struct open_call *call)
{
    call->sp = 0;
    thread->open_count--;
}

/* Its block, if it returned one, has gone unseen. */
static __always_inline void abandon_call(struct thread *thread, struct open_call *call)
{
    thread->lost_return |= call->action < WIRE_MAP;
    close_call(thread, call);
}

static __always_inline void forget_open_calls(struct thread *thread)
{
    for (int i = 0; i < MAX_OPEN_CALLS; i++)
        thread->open_calls[i].sp = 0;
    thread->open_count = 0;
}

/* Their exits have no probes any longer. */
static __noinline void forget_heap_calls(struct thread *thread)
{
    for (int i = 0; i < MAX_OPEN_CALLS; i++) {
        if (thread->open_calls[i].sp && thread->open_calls[i].action < WIRE_MAP)
            close_call(thread, &thread->open_calls[i]);
    }
}

static __always_inline bool is_on_signal_stack(__u64 address)
{
    struct task_struct *task = bpf_get_current_task_btf();

    return address - task->sas_ss_sp < task->sas_ss_size;
}

/*
 * Whether a call has ended unseen, now that another is entered at `slot`. A higher slot alone does
 * not prove that: a signal handler or a coroutine may be running on another stack.
 */
static __noinline bool has_ended(struct thread *thread, struct open_call *call, __u64 slot,
                                 __u64 probe)
{
    return (call->sp == slot && call->probe_address == probe) ||
           (call->sp < slot && call->may_vanish &&
            is_on_signal_stack(call->sp) == is_on_signal_stack(slot)) ||
           !is_still_open(thread, call, slot);
}

enum nesting {
    OUTERMOST,
    INNER,
    SERVES_HEAP, /* a mapping call inside a heap call */
};

/* Whether the function entered at `slot` works for an outer call. */
__noinline enum nesting find_nesting(struct thread *thread, __u64 slot, __u64 probe,
                                     enum wire_action entered)
{
    __u64 distance = WIRE_MAPPING_REACH;
    __u32 action = 0;

    if (!thread)
        return OUTERMOST;
    for (int i = 0; i < MAX_OPEN_CALLS; i++) {
        struct open_call *call = &thread->open_calls[i];

        if (!call->sp)
            continue;
        if (has_ended(thread, call, slot, probe)) {
            abandon_call(thread, call);
        } else if (call->sp == slot && call->action == WIRE_NEW) {
            close_call(thread, call); /* it has jumped here, and this call takes its place */
        } else if (call->sp - slot < distance) {
            distance = call->sp - slot;
            action = call->action;
        }
    }
    if (distance < WIRE_MAPPING_REACH && entered >= WIRE_MAP && action < WIRE_MAP)
        return SERVES_HEAP;
    /* mimalloc's realpath frees what libc's has allocated, which was too far down to be inner. */
    if (action == WIRE_ALLOCATE_STRING && entered == WIRE_RELEASE)
        return OUTERMOST;
    return distance < WIRE_NESTING_REACH && action != WIRE_NEW ? INNER : OUTERMOST;
}

/* With a slot of 0, finds an unused entry. */
static __always_inline struct open_call *call_at(struct thread *thread, __u64 slot)
{
    for (int i = 0; i < MAX_OPEN_CALLS; i++) {
        if (thread->open_calls[i].sp == slot)
            return &thread->open_calls[i];
    }
    return NULL;
}

static __always_inline struct open_call *open_call(struct thread *thread)
{
    struct open_call *call = call_at(thread, 0);

    if (!call) {
        call = &thread->open_calls[0];
        abandon_call(thread, call);
    }
    thread->open_count++;
    return call;
}

/* For a free that jumps back to its own start, as glibc's does once it has set up a cache. */
static __always_inline void expect_repeated_free(struct thread *thread)
{
    thread->recent_free.probe_address = 0;
}

/* Sized delete, for one, jumps on to free. Both are probed, and free then sees the same call. */
static __always_inline bool repeats_recent_free(struct thread *thread, __u64 pointer, __u64 probe)
{
    struct recent_free *recent = &thread->recent_free;

    if (recent->pointer == pointer && recent->return_address == thread->cursor.pc &&
        recent->probe_address != probe) {
        recent->probe_address = recent->probe_address ?: probe;
        return true;
    }
    *recent = (struct recent_free){pointer, thread->cursor.pc, probe};
    return false;
}
