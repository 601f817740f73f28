#include "source/translation.h"

#include <signal.h>
#include <sys/mman.h>

/*
 * The allocator's own mremap counts as an unmapping and a mapping. If it fails, a range of the
 * allocator's is forgotten, which is harmless. Only a range that is kept too long would not be.
 */
void translation_settle_remap(word_set *threads, struct event *event)
{
    uint64_t key = (uint64_t)event->tid + 1;
    uint64_t *known = word_map_find(threads, key);

    if (known)
        word_map_remove(threads, known);
    if (event->kind == EVENT_REMAP_BEGUN) {
        if (event->internal) {
            event->kind = EVENT_UNMAPPED;
            word_map_obtain(threads, key);
        }
        return;
    }
    event->internal |= known != NULL;
    if (event->address == (uintptr_t)MAP_FAILED)
        event->address = 0;
    if (event->internal && event->address)
        event->kind = EVENT_MAPPED;
}

void translation_name_milestone(struct milestone *milestone, enum wire_milestone which,
                                const uint64_t stack[3])
{
    static const enum milestone_kind kinds[] = {
        [WIRE_EXIT] = MILESTONE_EXIT,
        [WIRE_LAST_CALL] = MILESTONE_LAST_CALL,
        [WIRE_EXEC] = MILESTONE_EXEC,
        [WIRE_EXEC_LIST] = MILESTONE_EXEC,
        [WIRE_FORK] = MILESTONE_FORK,
        [WIRE_DESTROY_HEAP] = MILESTONE_HEAP_DESTROYED,
        [WIRE_MAKE_FIBER] = MILESTONE_FIBER_MADE,
        [WIRE_SET_SIGNAL_STACK] = MILESTONE_SIGNAL_STACK_SET,
    };

    milestone->kind = kinds[which];
    if (which == WIRE_MAKE_FIBER || (which == WIRE_SET_SIGNAL_STACK && !(stack[1] & SS_DISABLE)))
        milestone->stack = (struct span){stack[0], stack[0] + stack[2]};
}

bool translation_passes_over(struct pool_sampling *sampling, uint64_t size)
{
    struct sampler *sampler = &sampling->sampler;

    if (!sampling->interval)
        return false;
    if (!sampler->left)
        sampler_start(sampler, sampling->seed, 0, sampling->interval);
    if (sampler_skip(sampler, size))
        return true;
    sampler_draw(sampler);
    return false;
}

void translation_send_blocks(const struct source_host *host, void *process,
                             struct pool_sampling *sampling, struct source_event block,
                             const struct wire_block *blocks, size_t count)
{
    block.event.kind = count ? EVENT_BATCHED : EVENT_BATCH_CUT;
    if (!count)
        host->event(process, &block);
    for (size_t i = 0; i < count; i++) {
        block.event.address = blocks[i].address;
        block.event.size = blocks[i].size;
        if (!translation_passes_over(sampling, block.event.size))
            host->event(process, &block);
    }
}
