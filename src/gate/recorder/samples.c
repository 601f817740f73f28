/* Without BPF, the sampler's reports go to the buffer too. */
#include "gate/gate.h"
#include "gate/recorder/stacks.h"

/* The walk starts in the gate's own frames, which memtrace leaves out. */
static void send_sample(struct lane *lane, const struct unwind_position *caller,
                        struct record header, uint64_t interval)
{
    if (header.size && wire_type_gives_up_block(header.type))
        header.flags |= WIRE_TEMPORARY;
    header.time = system_time(lane->room);
    header.words = 1;
    if (header.type == WIRE_ALLOCATED || header.type == WIRE_OBJECT_MADE)
        stacks_describe(lane, caller, &header);

    struct record *place = stacks_begin_record(lane, &header);
    if (!place)
        return;
    *(uint64_t *)(place + 1) = interval;
    writer_send(lane, place, &header);
    stacks_remember(lane, &header);
}

__attribute__((noinline)) void gate_report(enum gate_call call, const void *block, size_t size,
                                           uint64_t interval)
{
    struct unwind_position caller = ARCH_POSITION_IN_CALLER();
    struct room *room = LOAD(recorder_room);
    struct lane *lane = room && room->settings.samples ? lane_take(&caller) : NULL;

    if (!lane) {
        system_lower_if_unread(&gate_state.semaphore);
        gate_probe(call, block, size, interval);
        return;
    }
    if (call == GATE_LOST)
        lane_count_drop(room);
    else
        send_sample(lane, &caller,
                    (struct record){.type = wire_type_of_gate_call(call),
                                    .address = (uint64_t)block,
                                    .size = size,
                                    .flags = WIRE_SPLICED},
                    interval);
    lane_give_back(lane);
}
