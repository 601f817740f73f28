/*
 * What a program calls in the place of LeakSanitizer's functions; see capture/leak_requests.h. They
 * do nothing while the recorder sleeps, so the program may go on calling them after memtrace ends.
 */
#include "gate/recorder/stacks.h"

void leak_requests_ignore(const void *block);
void leak_requests_disable(void);
void leak_requests_enable(void);

static void record(enum annotation_call call, const void *block)
{
    struct lane *lane = lane_take(__builtin_frame_address(0));
    struct record header = {.type = WIRE_ANNOTATED, .address = (uint64_t)block, .size = call};
    uint64_t order = 0;

    if (!lane)
        return;
    stacks_send_call(lane, NULL, &header, &order);
    lane_give_back(lane);
}

void leak_requests_ignore(const void *block)
{
    record(ANNOTATE_IGNORE, block);
}

void leak_requests_disable(void)
{
    record(ANNOTATE_IGNORING_BEGUN, NULL);
}

void leak_requests_enable(void)
{
    record(ANNOTATE_IGNORING_ENDED, NULL);
}
