/* Sampled mode: the gate's reports, and the choice of samples where there is no gate. */
#pragma once

#include "open_calls.bpf.h"
#include "wire/gate.h"

/* Begins the record of what the gate reports. Returns false if there is none. */
static __always_inline bool begin_gate_call(struct wire_process *process, struct thread *thread,
                                            union wire_cookie cookie, __u64 slot, __u64 probe)
{
    __u32 call = thread->arguments[0];
    __u64 size = thread->arguments[2];
    __u64 interval = thread->arguments[3];

    if (!interval || interval > SAMPLING_MAX_INTERVAL || call == GATE_LOST ||
        call > GATE_OBJECT_FREED) {
        count_drop(process);
        return false;
    }
    /* A block has one chance: in the spliced gate if there is one, and in the outermost call. */
    if (call == GATE_ALLOCATED &&
        ((process->is_spliced && !cookie.is_spliced) ||
         (thread->open_count && find_nesting(thread, slot, probe, WIRE_ALLOCATE) == INNER)))
        return false;
    begin_call(thread, wire_type_of_gate_call(call), thread->arguments[1], size);
    thread->call.interval = interval;
    if (cookie.is_spliced)
        thread->call.header.flags |= WIRE_SPLICED;
    if (size && wire_type_gives_up_block(thread->call.header.type))
        thread->call.header.flags |= WIRE_TEMPORARY;
    return true;
}

_Static_assert(WIRE_ALLOCATED + GATE_FREED == WIRE_FREED &&
                   WIRE_ALLOCATED + GATE_REALLOC_BEGUN == WIRE_REALLOC_BEGUN &&
                   WIRE_ALLOCATED + GATE_REALLOC_ENDED == WIRE_REALLOC_ENDED,
               "the gate's calls are in the order of the records");

/* Whether the block of the call that was begun is a sample. */
static __noinline bool takes_sample(struct wire_process *process, struct thread *thread,
                                    struct sampler *sampler)
{

    /* A process has a seed of its own, and the order of its threads is not known here. */
    if (sampler->seed != process->seed)
        sampler_start(sampler, process->seed,
                      2 * (__u64)(thread->tid - thread->pid) + (sampler != &thread->sampler),
                      settings.sample_interval);
    if (sampler_skip(sampler, thread->call.size))
        return false;
    sampler_draw(sampler);
    /* The call may be an inner one of a function that the spliced gate diverts. */
    if (process->is_spliced)
        thread->call.header.flags |= WIRE_SPLICED;
    sampler_note_sample(sampler, thread->call.address);
    return true;
}
