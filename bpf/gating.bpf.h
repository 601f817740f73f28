/* For a process whose spliced gate records calls too. See src/capture/handover.h. */
#pragma once

#include "arch/gate_support.h"
#include "returns.bpf.h"
#include "wire/lane_lookup.h"
#include "wire/spliced_layout.h"

enum {
    LANE_PROBES = 4 /* where that misses the lane, the call is judged by its stack */
};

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

/* Whether the call that returns to `target` goes back to the gate, which records it. */
static __noinline bool returns_to_gate(__u32 pid, __u64 target)
{
    const struct wire_gate *gate = bpf_map_lookup_elem(&gates, &pid);

    return gate && target - gate->start < SPLICED_STATE_OFFSET;
}

/* Whether a mapping call whose return address lies at `slot` is inside a call that the gate awaits.
 */
static __noinline bool serves_gated_call(struct thread *thread, __u32 pid, __u64 slot)
{
    const struct wire_gate *gate = bpf_map_lookup_elem(&gates, &pid);
    __u64 pointer = thread_pointer(bpf_get_current_task_btf());
    __u64 room = 0;

    if (!gate)
        return false;
    read_user_word(gate->start + SPLICED_ROOM_OFFSET, &room);
    for (__u32 probe = 0; probe < LANE_PROBES; probe++) {
        __u64 number = 0;
        __u64 call[3] = {0, 0, 0}; /* its true return address, its slot and its frame pointer */

        read_user_word(room + LANE_TABLE_OFFSET + 2 * (__u64)lane_table_place(pointer, probe),
                       &number);
        bpf_probe_read_user(call, sizeof(call),
                            (void *)(gate->start + SPLICED_AWAITED_OFFSET +
                                     (number & 0xffff) * ARCH_AWAITED_BYTES));

        struct unwind_call outer = {call[1], gate->start, call[2], false};
        if (call[0] && outer.slot - slot < WIRE_MAPPING_REACH &&
            find_return(thread, &outer, SPLICED_STATE_OFFSET) - gate->start < SPLICED_STATE_OFFSET)
            return true;
    }
    return false;
}

/* A gate cannot see past the kernel's trampoline, nor await a call that returns to it. */
static __always_inline bool is_under_return_probe(void)
{
    struct task_struct *task = bpf_get_current_task_btf();

    return task->utask && task->utask->return_instances;
}

/* The gate marks an annotation that it has recorded, in an argument that no annotation uses. */
static __noinline bool has_passed_gate(__u32 pid, __u64 spare_argument)
{
    const struct wire_gate *gate = bpf_map_lookup_elem(&gates, &pid);

    return gate && spare_argument == gate->counter;
}
