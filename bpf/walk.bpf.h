/* Walks the user stack with the rules that userspace has learnt so far. */
#pragma once

#include "open_calls.bpf.h"
#include "python.bpf.h"
#include "stack_copy.bpf.h"

enum {
    PLAIN_STEPS = 24,
    CACHE_LINE = 64,
};

static __always_inline bool load_window(struct thread *thread, __u64 start, __u64 size)
{
    bool loaded = bpf_probe_read_user(thread->window, size, (void *)start) == 0;

    thread->window_start = start;
    thread->window_size = loaded ? size : 0;
    return loaded;
}

/*
 * A read costs about the same for a word as for a page, so the stack is read in windows. One that
 * reaches a missing page fails as a whole, and slowly, so it crosses a page's edge only within a
 * stack that has been walked to its end and has shown no holes.
 */
static __always_inline bool fill_window(struct thread *thread, __u64 address)
{
    __u64 start = address & ~(__u64)(CACHE_LINE - 1);
    __u64 known = thread->walked_top - start;

    thread->window_size = 0;
    if (address & 7)
        return false;
    if (!thread->has_holes && address < thread->walked_top && known < MAX_STACK_BYTES) {
        if (load_window(thread, start, known < WINDOW_SIZE ? known : WINDOW_SIZE))
            return true;
        thread->has_holes = true;
    }
    return load_window(thread, start, ARCH_MIN_PAGE_BYTES - (start & (ARCH_MIN_PAGE_BYTES - 1)));
}

static __always_inline bool read_window(void *stack, __u64 address, __u64 *word)
{
    struct thread *thread = stack;
    __u64 offset = address - thread->window_start;

    if (offset >= thread->window_size)
        return false;
    barrier_var(offset);
    *word = *(__u64 *)((char *)thread->window + (offset & (WINDOW_SIZE - 8)));
    return true;
}

static __always_inline bool read_stack(void *stack, __u64 address, __u64 *word)
{
    return read_window(stack, address, word) ||
           (fill_window(stack, address) && read_window(stack, address, word));
}

static __always_inline bool find_rule(struct thread *thread, __u64 pc, union unwind_rule *rule)
{
    __u64 key = thread->rule_space | pc;
    volatile struct wire_rule_entry *ways =
        rules[wire_rule_bucket_index(key, thread->rule_mask)].ways;

#pragma unroll
    for (int way = 0; way < WIRE_RULE_WAYS; way++) {
        rule->bits = ways[way].value;
        if ((ways[way].check ^ rule->bits) == key)
            return true;
    }
    return false;
}

static __always_inline void add_frame(struct thread *thread, __u32 frame)
{
    __u64 count = frame_count(thread);

    if (count <= WIRE_MAX_FRAMES) {
        thread->frames[count] = frame;
        thread->call.frame_count = count + 1;
    }
}

/*
 * Takes the steps that need nothing but the window, which is nearly all of them, in registers. With
 * return thunks a callback costs more than a step does, so one callback takes many.
 */
static __always_inline void take_plain_steps(struct thread *thread)
{
    struct unwind_cursor *cursor = &thread->cursor;
    __u64 count = frame_count(thread);
    __u64 pc = cursor->pc;
    __u64 sp = cursor->sp;
    __u32 *frames = &thread->frames[count];
    __u64 steps = 0;

    if (count > WIRE_MAX_FRAMES - PLAIN_STEPS)
        return;
    for (; steps < PLAIN_STEPS; steps++) {
        union unwind_rule rule;

        if (pc >> ARCH_ADDRESS_BITS || !find_rule(thread, pc, &rule) ||
            !unwind_plain_step(cursor, rule, &pc, &sp, read_window, thread))
            break;
        frames[steps] = rule.frame;
    }
    cursor->pc = pc;
    cursor->sp = sp;
    thread->call.frame_count = count + steps;
}

static long walk_frames(__u32 index, struct thread **context)
{
    struct thread *thread = *context;
    enum unwind_outcome outcome = UNWIND_LOST;
    union unwind_rule rule;

    take_plain_steps(thread);

    __u64 pc = thread->cursor.pc;
    if (thread->call.frame_count < WIRE_MAX_FRAMES && !(pc >> ARCH_ADDRESS_BITS)) {
        if (!find_rule(thread, pc, &rule)) {
            thread->call.stack_state = WIRE_STACK_MISSED;
            return 1;
        }
        if (rule.frame)
            add_frame(thread, rule.frame);
        outcome = unwind_step(&thread->cursor, rule, read_stack, thread);
    }
    if (outcome == UNWIND_COMPLETE)
        thread->walked_top = thread->cursor.sp;
    if (outcome == UNWIND_LOST)
        add_frame(thread, 0);
    return outcome != UNWIND_MOVED;
}

/* Points the cursor at the caller. */
/* `return_address` is the one that the call was entered with, or 0 for what the slot has now. */
static __always_inline void start_cursor(struct thread *thread, __u64 slot, __u64 return_address,
                                         struct caller_frame caller)
{
    fill_window(thread, slot);
    if (!return_address)
        read_window(thread, slot, &return_address);
    /* The gate's are aligned, which spares most others the look. */
    if (return_address % 8 == 0)
        return_address = return_behind_gate(return_address);
    thread->cursor = cursor_in_caller(slot, true_return_address(slot, return_address), caller);
}

/* Adds the stack that starts at the thread's cursor to its call. */
__noinline int walk_stack(struct wire_process *process, struct thread *thread)
{
    if (!process || !thread)
        return 0;

    struct wire_call *call = &thread->call;

    /* As in the gate, a free has only native frames. */
    if (process->runs_python && call->header.type != WIRE_FREED)
        walk_python(process, thread);
    call->stack_state = WIRE_STACK_MISSED;

    /* The rules' addresses depend on this zero, so no processor reads them before it. */
    __u32 unhandled = process->loader_changes - process->loader_handled;
    __u32 zero = unhandled;
    barrier_var(zero);
    if (!unhandled) {
        call->stack_state = WIRE_STACK_WALKED;
        thread->rule_space = wire_rule_key(call->header.slot, 0);
        thread->rule_mask = process->rule_mask + zero;
        bpf_loop(WIRE_MAX_FRAMES + 1, walk_frames, &thread, 0);
    }
    if (call->stack_state == WIRE_STACK_MISSED) {
        call->missed_pc = thread->cursor.pc;
        if (!copy_stack(thread))
            call->stack_state = WIRE_STACK_UNCOPIED;
    }
    return 0;
}
