#include "source/uprobes/trap_cost.h"

#include <sys/param.h>
#include <unistd.h>

#include "arch/traps.h"
#include "base/clock.h"
#include "proc/maps.h"

enum {
    ROUNDS = 6,
    CALLS = 8,
    /* For when they cannot be measured. */
    USUAL_EMULATED_NS = 1000,
    USUAL_STEPPED_NS = 4000,
};

static uint32_t time_calls(void (*volatile function)(void))
{
    uint64_t best = UINT32_MAX;

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_now_ns();

        for (int call = 0; call < CALLS; call++)
            function();

        uint64_t each = (clock_now_ns() - start) / CALLS;
        best = MIN(best, each);
    }
    return (uint32_t)best;
}

void trap_cost_measure(struct programs *programs, struct link_closer *closer)
{
    const uint64_t addresses[] = {(uintptr_t)arch_opens_emulated, (uintptr_t)arch_opens_stepped};
    struct proc_maps maps = proc_read_maps((uint32_t)getpid());
    uint64_t offsets[ARRAY_LENGTH(addresses)];
    link_list links = {0};
    bool attached = true;

    for (size_t i = 0; i < ARRAY_LENGTH(addresses); i++) {
        const struct proc_mapping *code = proc_maps_find(&maps, addresses[i]);

        attached &= code != NULL;
        offsets[i] = code ? addresses[i] - code->start + code->file_offset : 0;
    }
    attached = attached && links_attach_to_self(programs, offsets, ARRAY_LENGTH(offsets), &links);
    programs->shared->trap_ns[0] = attached ? time_calls(arch_opens_emulated) : USUAL_EMULATED_NS;
    programs->shared->trap_ns[1] = attached ? time_calls(arch_opens_stepped) : USUAL_STEPPED_NS;
    link_closer_add(closer, &links);
    proc_maps_free(&maps);
}
