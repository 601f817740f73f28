#include "ledger/heap/bad_frees.h"

static const struct block *find_container(struct bad_frees *judge, uint64_t address)
{
    const struct block_table *table = &judge->blocks->table;
    const struct block *block = block_table_find_near(table, address);
    uint64_t cost =
        journal_tally(judge->blocks->journal, STORAGE_MALLOC)->live_blocks + table->closed_count;

    if (block || judge->search_credit < cost)
        return block;
    judge->search_credit -= cost;
    return block_table_find_around(table, address);
}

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

    const struct block *container =
        journal->seen_all ? find_container(judge, event->address) : NULL;
    const struct mapping *mapping = range_table_find(&judge->mappings->own, event->address);
    struct ledger_finding finding = {
        .figures = {.kind = FINDING_UNKNOWN_FREE, .address = event->address},
        .stack = event->stack,
    };
    struct any_block block = {0};

    if (foreign && journal->seen_all) {
        finding.figures.kind = FINDING_MISMATCHED_FREE;
        block = *foreign;
    } else if (container) {
        finding.figures.kind = FINDING_INTERIOR_FREE;
        block =
            (struct any_block){container->id, container->address, container->size, container->site};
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
