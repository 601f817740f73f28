/* Sampled mode: the gate's reports, and the choice of samples where there is no gate. */
#pragma once

#include "ring.bpf.h"
#include "wire/gate.h"

/* Begins the record of what the gate reports. Returns false if there is none. */
static __always_inline bool begin_gate_call(struct wire_process *process, struct thread *thread)
{
    __u32 call = thread->arguments[0];
    __u64 size = thread->arguments[2];

    /* Its samples would have other weights. */
    if (thread->arguments[3] != settings.sample_interval || call >= GATE_CALL_COUNT) {
        count_drop(process);
        return false;
    }
    begin_call(thread, WIRE_ALLOCATED + call, thread->arguments[1], size);
    if (size && (call == GATE_FREED || call == GATE_REALLOC_BEGUN))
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
    sampler_draw(sampler, settings.sample_interval);
    sampler_note_sample(sampler, thread->call.address);
    return true;
}
