/* The calls that a thread is inside. Allocators call themselves, and only the outermost counts. */
#pragma once

#include "stack_copy.bpf.h"

enum {
    /*
     * An allocator's calls to itself lie closer than this to the outer call. A signal handler's
     * calls lie further away, beyond the kernel's signal frame, and count on their own.
     */
    NESTING_REACH = 1024
};

static __always_inline struct open_call *innermost_call(struct thread *thread)
{
    return &thread->open_calls[(thread->open_count - 1) & (MAX_OPEN_CALLS - 1)];
}

/*
 * Whether the call can still return. An exception or longjmp can abandon one, and its slot is then
 * soon reused. Under a return probe the slot points at the kernel's trampoline, which starts a
 * page.
 */
static __always_inline bool is_still_open(struct open_call *call)
{
    __u64 target = 0;

    read_user_word(call->sp, &target);
    return target && (target == call->return_address || !(target & (WIRE_PAGE_SIZE - 1)));
}

enum nesting {
    OUTERMOST,
    INNER,
    SERVES_HEAP, /* a mapping call inside a heap call */
};

/* Whether the function entered at `slot` works for an outer call. */
static __noinline enum nesting find_nesting(struct thread *thread, __u64 slot, __u64 probe,
                                            bool is_mapping)
{
    for (int i = 0; i < MAX_OPEN_CALLS && thread->open_count; i++) {
        struct open_call *outer = innermost_call(thread);

        bool is_over = (outer->sp == slot && outer->probe_address == probe) ||
                       (outer->sp < slot && outer->return_address);

        if (is_over || !is_still_open(outer)) {
            /* It threw, or it left by a way that has no exit probe. */
            thread->lost_return |= outer->return_address != 0;
        } else if (outer->sp < slot) {
            return OUTERMOST; /* a signal handler on an alternate stack */
        } else if (is_mapping && outer->action < WIRE_MAP) {
            return SERVES_HEAP;
        } else if (outer->action != WIRE_NEW) {
            return outer->sp - slot < NESTING_REACH ? INNER : OUTERMOST;
        } else if (outer->sp != slot) {
            return OUTERMOST;
        }
        /* That includes an operator new that has jumped here: this call takes its place. */
        thread->open_count--;
    }
    return OUTERMOST;
}

static __always_inline struct open_call *open_call(struct thread *thread)
{
    if (thread->open_count >= MAX_OPEN_CALLS)
        thread->open_count = 0; /* only abandoned calls pile up this high */
    thread->open_count++;
    return innermost_call(thread);
}

static __always_inline struct open_call *call_at(struct thread *thread, __u64 slot)
{
    for (__u32 i = 0; i < MAX_OPEN_CALLS; i++) {
        struct open_call *call = &thread->open_calls[i];

        if (i < thread->open_count && call->sp == slot)
            return call;
    }
    return NULL;
}

/*
 * Whether the call that is leaving through `slot` is one that ends at exits. Its slot may point at
 * the trampoline all the same: a return probe on the function, whoever's it is and whichever
 * process it is meant for, acts wherever there is a breakpoint.
 */
static __always_inline bool is_own_exit(struct thread *thread, __u64 slot)
{
    struct open_call *call = call_at(thread, slot);

    return call && call->return_address && is_still_open(call);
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

/* Sized delete, for one, jumps on to free. Both are probed, and free then sees the same call. */
static __always_inline bool repeats_recent_free(struct thread *thread, __u64 pointer, __u64 probe)
{
    struct recent_free *recent = &thread->recent_free;

    if (recent->pointer == pointer && recent->return_address == thread->cursor.pc &&
        recent->probe_address != probe)
        return true;
    *recent = (struct recent_free){pointer, thread->cursor.pc, probe};
    return false;
}
