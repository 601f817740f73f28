/* Decides whether a live block is given back in another way than it was made. */
#pragma once

#include "ledger/heap/findings.h"
#include "ledger/heap/heap_blocks.h"

/* The slow part of mismatches_check. */
void mismatches_judge(const struct heap_blocks *blocks, struct findings *findings,
                      const struct event *event, const struct any_block *block);

/* For a free or a realloc of `block`. Nearly all of those can be passed at a glance. */
static inline void mismatches_check(const struct heap_blocks *blocks, struct findings *findings,
                                    const struct event *event, const struct any_block *block)
{
    union heap_call made = journal_site(blocks->journal, block->site)->call;

    if (call_kind_is_operator(made.kind) || call_kind_is_operator(event->call.kind) ||
        made.allocator != event->call.allocator)
        mismatches_judge(blocks, findings, event, block);
}
