/* Decides which calls are sampled, and takes those to the probe. */
#include "arch/arch.h"
#include "gate/gate.h"

__attribute__((section(".bss.samples"))) struct samples gate_samples;

RARELY bool gate_decide(struct sampler *sampler, size_t size)
{
    static uint64_t threads;

    /* The caller has seen the gate awake, and the settings were written before that. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);

    uint64_t seed = gate_state.settings.seed;
    uint64_t interval = gate_state.settings.interval;

    /* Another tool has attached to the probe, and memtrace never has. */
    if (!interval)
        return false;
    if (sampler->seed != seed)
        sampler_start(sampler, seed, __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED), interval);
    else if (!sampler->left)
        sampler_draw(sampler);
    if (sampler_skip(sampler, size))
        return false;
    sampler_draw(sampler);
    return true;
}

RARELY void *gate_report_sample(struct sampler *sampler, void *block, size_t size,
                                uint64_t interval)
{
    if (block) {
        samples_add(&gate_samples, arch_untagged((uintptr_t)block), gate_state.settings.epoch);
        sampler_note_sample(sampler, (uintptr_t)block);
        gate_report(GATE_ALLOCATED, block, size, interval);
    }
    return block;
}

RARELY bool gate_report_release(const struct sampler *sampler, void *block, enum gate_call call)
{
    if (!block ||
        !samples_remove(&gate_samples, arch_untagged((uintptr_t)block), gate_state.settings.epoch))
        return false;
    gate_report(call, block, sampler_is_newest(sampler, (uintptr_t)block),
                gate_state.settings.interval);
    return true;
}

void gate_report_realloc_end(void *block, bool is_still_there)
{
    if (is_still_there)
        samples_add(&gate_samples, arch_untagged((uintptr_t)block), gate_state.settings.epoch);
    gate_report(GATE_REALLOC_ENDED, NULL, is_still_there, gate_state.settings.interval);
}
