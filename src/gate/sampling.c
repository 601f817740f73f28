/* Decides which calls are sampled, and takes those to the probe. */
#include "gate/gate.h"

THREAD_LOCAL struct sampler gate_sampler;

void gate_probe(enum gate_call call, void *block, size_t size, uint64_t interval);

RARELY bool gate_decide(size_t size)
{
    static uint64_t threads;
    uint64_t seed = gate_state.settings.seed;
    uint64_t interval = gate_state.settings.interval;

    /* Another tool has attached to the probe, and memtrace never has. */
    if (!interval)
        return false;
    if (gate_sampler.seed != seed) {
        sampler_start(&gate_sampler, seed, __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED),
                      interval);
        if (sampler_skip(&gate_sampler, size))
            return false;
    }
    sampler_draw(&gate_sampler, interval);
    return true;
}

RARELY void *gate_report_sample(void *block, size_t size)
{
    if (block) {
        samples_add((uintptr_t)block, gate_state.settings.epoch);
        sampler_note_sample(&gate_sampler, (uintptr_t)block);
        gate_probe(GATE_ALLOCATED, block, size, gate_state.settings.interval);
    }
    return block;
}

RARELY bool gate_report_release(void *block, enum gate_call call)
{
    if (!block || !samples_remove((uintptr_t)block, gate_state.settings.epoch))
        return false;
    gate_probe(call, block, sampler_is_newest(&gate_sampler, (uintptr_t)block),
               gate_state.settings.interval);
    return true;
}

void gate_report_realloc_end(void *block, bool is_still_there)
{
    if (is_still_there)
        samples_add((uintptr_t)block, gate_state.settings.epoch);
    gate_probe(GATE_REALLOC_ENDED, NULL, is_still_there, gate_state.settings.interval);
}
