#include "ledger/heap/bad_frees.h"

void bad_frees_judge(struct bad_frees *judge, const struct event *event,
                     const struct any_block *foreign)
{
    struct journal *journal = judge->blocks->journal;

    /* The allocator may repeat a free of its own, and most blocks of a sampled heap are unknown. */
    if (event->internal || journal_is_sampled(journal))
        return;

    const struct block *closed = block_table_find(&judge->blocks->table, event->address);

    if (!closed && !journal->seen_all) {
        journal->figures.untracked_frees++;
        return;
    }

    const struct mapping *mapping = range_table_find(&judge->mappings->own, event->address);
    struct ledger_finding finding = {
        .figures = {.kind = FINDING_UNKNOWN_FREE, .address = event->address},
        .stack = event->stack,
    };
    struct any_block block = {0};

    if (foreign && journal->seen_all) {
        finding.figures.kind = FINDING_MISMATCHED_FREE;
        block = *foreign;
    } else if (journal->seen_all &&
               heap_blocks_find_container(judge->blocks, event->address, &block)) {
        finding.figures.kind = FINDING_INTERIOR_FREE;
    } else if (mapping && journal->seen_all) {
        finding.figures.kind = FINDING_MISMATCHED_FREE;
        block = (struct any_block){0, mapping->address, mapping->size, mapping->site};
    } else if (closed) {
        const struct closed_block *history = block_table_history(&judge->blocks->table, closed);

        finding.figures.kind = FINDING_DOUBLE_FREE;
        finding.freed_at = history->closed_at;
        block = (struct any_block){closed->id, closed->address, closed->size, history->site};
    }
    findings_record(judge->findings, finding, block.address ? &block : NULL);
}
