/* For a process whose spliced gate records calls too. See src/capture/handover.h. */
#pragma once

#include "state.bpf.h"
#include "wire/spliced_layout.h"

/* Puts a record of the current task in order with the gate's. 0 comes before them all. */
static __noinline __u64 read_gate_order(__u32 pid)
{
    const struct wire_gate *gate = bpf_map_lookup_elem(&gates, &pid);
    __u64 order = 0;

    if (gate)
        read_user_word(gate->counter, &order);
    return order;
}

static __always_inline __u64 gate_order_of(const struct wire_process *process)
{
    return process->gating == WIRE_IS_GATED ? read_gate_order(process->pid) : 0;
}

/* Whether the call whose return address lies at `slot` goes back to the gate, which records it. */
static __noinline bool returns_to_gate(__u32 pid, __u64 slot)
{
    const struct wire_gate *gate = bpf_map_lookup_elem(&gates, &pid);
    __u64 target = 0;

    read_user_word(slot, &target);
    return gate && target - gate->start < SPLICED_STATE_OFFSET;
}

/* The gate marks an annotation that it has recorded, in an argument that no annotation uses. */
static __noinline bool has_passed_gate(__u32 pid, __u64 spare_argument)
{
    const struct wire_gate *gate = bpf_map_lookup_elem(&gates, &pid);

    return gate && spare_argument == gate->counter;
}
