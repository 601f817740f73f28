/*
 * The probe of memtrace.h. A call's arguments and strings go ahead of its stack, and a batch after.
 */
#pragma once

#include "sampling.bpf.h"

enum {
    SPARE_ARGUMENT = 4,
    CALL_ARGUMENT = 5,
};

/*
 * Returns the bytes used. One byte more is read than is kept, to tell a cut string from a full one.
 */
static __always_inline __u64 copy_text(char *text, __u64 address, __u8 *state)
{
    long size =
        address ? bpf_probe_read_user_str(text, ANNOTATION_TEXT_SIZE + 1, (void *)address) : 0;

    if (size <= 0) {
        *state = address ? TEXT_UNREADABLE : TEXT_NULL;
        return 0;
    }
    *state = size > ANNOTATION_TEXT_SIZE ? TEXT_CUT : TEXT_WHOLE;
    barrier_var(size);
    return size & (2 * ANNOTATION_TEXT_SIZE - 1);
}

static __always_inline bool is_passed_over(struct wire_process *process, struct thread *thread,
                                           __u32 call)
{
    thread->call.address = thread->arguments[1];
    thread->call.size = thread->arguments[2];
    return call == ANNOTATE_USE ||
           (call == ANNOTATE_ALLOC && !takes_sample(process, thread, &thread->pool_sampler));
}

/* Sends the arguments, and begins the record that follows them. Returns false if there is none. */
static __noinline bool begin_annotation(struct wire_process *process, struct thread *thread)
{
    struct wire_annotation *record = (void *)thread->window;
    const __u64 *arguments = thread->arguments;
    __u32 call = arguments[CALL_ARGUMENT];

    if (settings.sample_interval ? is_passed_over(process, thread, call)
                                 : process->gating == WIRE_IS_GATED &&
                                       has_passed_gate(process->pid, arguments[SPARE_ARGUMENT]))
        return false;
    begin_call(thread, WIRE_ANNOTATED, 0, call);
    record->header = thread->call.header;
    record->header.type = WIRE_ANNOTATION;
    record->call = call;
    __builtin_memcpy(record->arguments, arguments, sizeof(record->arguments));

    __u64 size = copy_text(record->texts,
                           annotation_first_text(call, arguments[0], arguments[1], arguments[3]),
                           &record->states[0]);

    record->second_text = size;
    size += copy_text(record->texts + size, call == ANNOTATE_TAG ? arguments[2] : 0,
                      &record->states[1]);
    if (ring_waiting() <= settings.drop_level &&
        !bpf_ringbuf_output(&ring, record, __builtin_offsetof(struct wire_annotation, texts) + size,
                            BPF_RB_NO_WAKEUP))
        return true;
    count_drop(process);
    return false;
}

struct batch_walk {
    struct wire_process *process;
    struct thread *thread;
};

static long send_blocks(__u32 index, struct batch_walk *walk)
{
    struct thread *thread = walk->thread;
    struct wire_blocks *record = (void *)thread->window;
    __u64 sent = (__u64)index * WIRE_BLOCKS_PER_RECORD;
    __u64 count = thread->arguments[2] - sent;

    if (sent >= thread->arguments[2])
        return 1;
    barrier_var(count);
    if (count > WIRE_BLOCKS_PER_RECORD)
        count = WIRE_BLOCKS_PER_RECORD;
    if (bpf_probe_read_user(record->blocks, count * sizeof(record->blocks[0]),
                            (void *)(thread->arguments[1] + sent * sizeof(record->blocks[0]))))
        count = 0;
    record->header = thread->call.header;
    record->header.type = WIRE_BLOCKS;
    record->count = count;
    if (ring_waiting() > settings.drop_level ||
        bpf_ringbuf_output(&ring, record,
                           __builtin_offsetof(struct wire_blocks, blocks) +
                               count * sizeof(record->blocks[0]),
                           wakeup_flag(ring_waiting() > settings.wake_level))) {
        count_drop(walk->process);
        return 1;
    }
    return !count;
}

static __noinline void send_batch(struct wire_process *process, struct thread *thread)
{
    struct batch_walk walk = {process, thread};

    if (thread->call.size == ANNOTATE_ALLOC_MANY && thread->arguments[2] <= ANNOTATION_MAX_BATCH)
        bpf_loop(ANNOTATION_MAX_BATCH / WIRE_BLOCKS_PER_RECORD + 1, send_blocks, &walk, 0);
}

_Static_assert(sizeof(struct wire_blocks) <= WINDOW_SIZE, "records are built in the window");

static long touch_page(__u32 index, __u64 *range)
{
    __u64 address =
        (range[0] & ~(__u64)(ARCH_MIN_PAGE_BYTES - 1)) + (__u64)index * ARCH_MIN_PAGE_BYTES;
    char byte;

    return address >= range[1] || bpf_copy_from_user(&byte, 1, (void *)address);
}

static __noinline void touch(__u64 address, __u64 size)
{
    __u64 range[] = {address, address + size};

    if (address)
        bpf_loop(ANNOTATION_MAX_BATCH * sizeof(struct wire_block) / ARCH_MIN_PAGE_BYTES + 1,
                 touch_page, range, 0);
}

/*
 * A string that the program has never read, as most literals are, may be on a page that is not
 * there yet. Only a program that may sleep can bring it in, so this one runs just before the other.
 * Its frames stay under 64 bytes, which keeps it off the per-CPU stack.
 */
SEC("uprobe.s")
int before_annotation(struct pt_regs *regs)
{
    __u32 call = argument_at(regs, CALL_ARGUMENT);

    touch(annotation_first_text(call, argument_at(regs, 0), argument_at(regs, 1),
                                argument_at(regs, 3)),
          ANNOTATION_TEXT_SIZE);
    if (call == ANNOTATE_TAG)
        touch(argument_at(regs, 2), ANNOTATION_TEXT_SIZE);
    if (call == ANNOTATE_ALLOC_MANY && argument_at(regs, 2) <= ANNOTATION_MAX_BATCH)
        touch(argument_at(regs, 1), argument_at(regs, 2) * sizeof(struct wire_block));
    return 0;
}
