/* What is the same in turning BPF's records and the gate's into events. */
#pragma once

#include "base/word_map.h"
#include "source/host.h"
#include "wire/probes.h"
#include "wire/records.h"
#include "wire/sampling.h"

/* For a type of enum wire_type up to WIRE_THREAD_ENDED, and a set of enum wire_flag. */
static inline void translation_begin(struct source_event *sent, unsigned type, unsigned flags)
{
    static const uint8_t kinds[] = {
        [WIRE_ALLOCATED] = EVENT_ALLOCATED,
        [WIRE_FREED] = EVENT_FREED,
        [WIRE_REALLOC_BEGUN] = EVENT_REALLOC_BEGUN,
        [WIRE_REALLOC_ENDED] = EVENT_REALLOC_ENDED,
        [WIRE_MAPPED] = EVENT_MAPPED,
        [WIRE_UNMAPPED] = EVENT_UNMAPPED,
        [WIRE_REMAP_BEGUN] = EVENT_REMAP_BEGUN,
        [WIRE_REMAP_ENDED] = EVENT_REMAP_ENDED,
        [WIRE_BREAK_MOVED] = EVENT_BREAK_MOVED,
        [WIRE_DETACHED] = EVENT_DETACHED,
        [WIRE_TOUCHED] = EVENT_TOUCHED,
        [WIRE_OBJECT_MADE] = EVENT_OBJECT_MADE,
        [WIRE_OBJECT_FREED] = EVENT_OBJECT_FREED,
        [WIRE_THREAD_ENDED] = EVENT_THREAD_ENDED,
        [WIRE_ANNOTATED] = EVENT_ANNOTATED,
    };

    *sent = (struct source_event){.event.kind = kinds[type]};
    if (!flags)
        return;
    sent->event.internal = flags & (WIRE_MAY_REPEAT | WIRE_FOR_ALLOCATOR);
    if (type == WIRE_MAPPED) {
        sent->event.needs_no_pointer = flags & WIRE_NEEDS_NO_POINTER;
        sent->event.is_shared = flags & WIRE_SHARED;
        sent->event.is_for_children = flags & WIRE_FOR_CHILDREN;
    } else {
        sent->event.was_temporary = flags & WIRE_TEMPORARY;
        sent->event.is_replaced = flags & WIRE_REPLACED;
    }
    sent->event.is_held = flags & WIRE_AWAITED;
    sent->follows_unseen_call = flags & WIRE_AFTER_UNSEEN;
}

/*
 * For either event of an mremap, once it has its stack. `threads` are those of the process that are
 * inside one of the allocator's own.
 */
void translation_settle_remap(word_set *threads, struct event *event);

/* `stack` has the three words of a stack_t. */
void translation_name_milestone(struct milestone *milestone, enum wire_milestone which,
                                const uint64_t stack[3]);

/* Draws the samples of the pools' blocks that no other sampler has seen. */
struct pool_sampling {
    uint64_t interval; /* 0 for none */
    uint64_t seed;
    struct sampler sampler; /* it starts zeroed */
};

bool translation_passes_over(struct pool_sampling *sampling, uint64_t size);
/* `block` is an event with its thread. A batch with no block has been cut. */
void translation_send_blocks(const struct source_host *host, void *process,
                             struct pool_sampling *sampling, struct source_event block,
                             const struct wire_block *blocks, size_t count);
