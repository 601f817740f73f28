/* Walks the user stack with the rules that userspace has learnt so far. */
#pragma once

#include "stack_copy.bpf.h"

enum {
    FIRST_WINDOW_SIZE = 1024
};

/* A read costs about the same for a word as for a page, so the stack is read in windows. */
static __noinline bool fill_window(struct thread *thread, __u64 address)
{
    __u64 size = WIRE_PAGE_SIZE - (address & (WIRE_PAGE_SIZE - 1));

    if (!thread->window_size && size > FIRST_WINDOW_SIZE)
        size = FIRST_WINDOW_SIZE;
    if (address & 7 || bpf_probe_read_user(thread->window, size, (void *)address)) {
        thread->window_size = 0;
        return false;
    }
    thread->window_start = address;
    thread->window_size = size;
    return true;
}

static __always_inline bool read_stack(void *stack, __u64 address, __u64 *word)
{
    struct thread *thread = stack;
    __u64 offset = address - thread->window_start;

    if (offset >= thread->window_size) {
        if (!fill_window(thread, address))
            return false;
        offset = 0;
    }
    barrier_var(offset);
    *word = *(__u64 *)&thread->window[offset & (WINDOW_SIZE - 8)];
    return true;
}

static __always_inline bool find_rule(__u64 key, union unwind_rule *rule)
{
    __u32 index = wire_rule_bucket_index(key);
    volatile struct wire_rule_bucket *bucket = bpf_map_lookup_elem(&rules, &index);

    if (!bucket)
        return false;
#pragma unroll
    for (int way = 0; way < WIRE_RULE_WAYS; way++) {
        rule->bits = bucket->ways[way].value;
        if ((bucket->ways[way].check ^ rule->bits) == key)
            return true;
    }
    return false;
}

static __always_inline void add_frame(struct thread *thread, __u32 frame)
{
    __u64 count = thread->call.frame_count;

    if (count <= WIRE_MAX_FRAMES) {
        thread->frames[count] = frame;
        thread->call.frame_count = count + 1;
    }
}

static long walk_frame(__u32 index, struct thread **context)
{
    struct thread *thread = *context;
    __u64 pc = thread->cursor.pc;
    enum unwind_outcome outcome = UNWIND_LOST;
    union unwind_rule rule;

    if (index < WIRE_MAX_FRAMES && !(pc >> WIRE_ADDRESS_BITS)) {
        if (!find_rule(thread->rule_space | pc, &rule)) {
            thread->call.stack_state = WIRE_STACK_MISSED;
            return 1;
        }
        if (rule.frame)
            add_frame(thread, rule.frame);
        outcome = unwind_step(&thread->cursor, rule, read_stack, thread);
    }
    if (outcome == UNWIND_LOST)
        add_frame(thread, 0);
    return outcome != UNWIND_MOVED;
}

/* Adds the stack that starts at the thread's cursor to its call. */
static __noinline void walk_stack(struct wire_process *process, struct thread *thread)
{
    struct wire_call *call = &thread->call;

    call->stack_state = WIRE_STACK_MISSED;
    if (process->loader_changes == process->loader_handled) {
        call->stack_state = WIRE_STACK_WALKED;
        thread->rule_space = wire_rule_key(call->header.slot, 0);
        bpf_loop(WIRE_MAX_FRAMES + 1, walk_frame, &thread, 0);
    }
    if (call->stack_state == WIRE_STACK_MISSED) {
        call->missed_pc = thread->cursor.pc;
        if (!copy_stack(thread))
            call->stack_state = WIRE_STACK_UNCOPIED;
    }
}
