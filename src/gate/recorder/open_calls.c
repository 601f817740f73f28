#include "gate/recorder/open_calls.h"

enum {
    GATE_FRAME_BYTES = 512 /* between an operator new and its stand-in */
};

void open_calls_close(struct lane *lane, size_t place)
{
    for (lane->open_count--; place + 1 < LANE_OPEN_CALLS; place++)
        lane->open_calls[place] = lane->open_calls[place + 1];
}

/* Both calls are on the thread's own stack, and so is all between them. */
static bool read_between(void *bounds, __u64 address, __u64 *word)
{
    const __u64 *slots = bounds;

    if (address < slots[0] || address > slots[1] || address % 8)
        return false;
    *word = *(const volatile __u64 *)address;
    return true;
}

static bool still_returns_to_gate(const struct awaited_call *call,
                                  const struct unwind_call *present)
{
    const struct unwind_call outer = {(uint64_t)call->slot, awaited_return_of(call),
                                      call->frame_pointer, false};
    __u64 bounds[] = {present->slot, outer.slot};

    return unwind_find_return(&outer, 0, present, read_between, bounds) == outer.return_address;
}

/* An exception or longjmp can abandon a call. Its slot then lies too low, or is soon reused. */
static bool has_ended(const struct lane *lane, const struct awaited_call *call,
                      const struct unwind_call *present)
{
    const uint64_t *slot = (const uint64_t *)present->slot;
    uint64_t size = lane->stack_end - lane->stack_start;

    if (!call->return_address || call->epoch != lane->epoch)
        return true;
    if (call->slot == slot && system_is_return_probe(lane->room, *slot))
        return false;
    if ((uint64_t)slot - lane->stack_start >= size ||
        (uint64_t)call->slot - lane->stack_start >= size)
        return call->slot == slot && awaited_at(*slot) != call;
    return call->slot >= slot && !still_returns_to_gate(call, present);
}

enum nesting open_calls_find_nesting(struct lane *lane, const uint64_t *slot,
                                     uint64_t frame_pointer, enum wire_action entered)
{
    const struct unwind_call present = {(uint64_t)slot, *slot, frame_pointer, false};
    uint64_t distance = WIRE_MAPPING_REACH;
    enum wire_action action = 0;

    for (size_t place = lane->open_count; place-- > 0;) {
        struct awaited_call *call =
            &awaited_calls[lane->open_calls[place % LANE_OPEN_CALLS] % SPLICED_MAX_AWAITED];
        uint64_t above = (uint64_t)call->slot - (uint64_t)slot;

        if (has_ended(lane, call, &present)) {
            lane->has_lost_return |= call->return_address && call->action < WIRE_MAP;
            if (call->return_address && call->slot == slot && awaited_at(*slot) != call)
                awaited_release(call);
            open_calls_close(lane, place);
        } else if (above < distance) {
            distance = above;
            action = call->action;
        }
    }
    if (distance < WIRE_MAPPING_REACH && entered >= WIRE_MAP && action < WIRE_MAP)
        return SERVES_HEAP;
    /* mimalloc's realpath frees what libc's has allocated, which was too far down to be inner. */
    if (action == WIRE_ALLOCATE_STRING && entered == WIRE_RELEASE)
        return OUTERMOST;
    return distance < WIRE_NESTING_REACH + (action == WIRE_NEW ? GATE_FRAME_BYTES : 0) ? INNER
                                                                                       : OUTERMOST;
}
