/* Keeps the findings, and decides what a free of something other than a live block proves. */
#include "ledger/annotations.h"

struct finding_key {
    uint32_t kind;
    struct stack_id stack;
    struct stack_id allocated_at;
    struct stack_id freed_at;
    struct labels labels;
    const char *given_pool;
};

static void record(struct ledger *ledger, struct ledger_finding finding)
{
    struct interner *keys = &ledger->tables->finding_keys;
    struct finding_key key = {finding.figures.kind,   finding.stack,
                              finding.allocated_at,   finding.freed_at,
                              finding.figures.labels, finding.figures.given_pool};
    uint32_t index = interner_find(keys, &key, sizeof(key));

    if (index == INTERNER_ABSENT) {
        if (ledger->findings.count >= ledger->group->limits.findings) {
            ledger->reached[LIMIT_FINDINGS] = true;
            return;
        }
        index = interner_add(keys, &key, sizeof(key));
        vector_push(&ledger->findings, finding);
    }
    ledger->findings.items[index].figures.count++;
    if (finding.figures.kind == FINDING_ESCAPED)
        ledger->findings.items[index].figures.bytes += finding.figures.size;
}

void findings_record(struct ledger *ledger, struct ledger_finding finding,
                     const struct any_block *block)
{
    struct occurrence occurrence = {OCCURRENCE_FINDING, .stack = finding.stack,
                                    .address = finding.figures.address,
                                    .finding = finding.figures.kind};

    if (block) {
        finding.figures.block_address = block->address;
        finding.figures.size = block->size;
        finding.figures.block_id = block->id;
        finding.figures.labels = ledger_labels(ledger, block->site);
        finding.allocated_at = ledger_site(ledger, block->site)->stack;
    }
    record(ledger, finding);
    if (finding.figures.kind == FINDING_ESCAPED)
        ledger_tell(ledger,
                    (struct occurrence){OCCURRENCE_LEAK, .stack = finding.stack,
                                        .detail = "escaped", .finding = FINDING_ESCAPED},
                    block);
    ledger_tell(ledger, occurrence, block);
}

/* Searching the whole table is rationed, or a storm of bad frees would stall the ring. */
static const struct block *find_container(struct ledger *ledger, uint64_t address)
{
    struct ledger_tables *tables = ledger->tables;
    const struct block *block = block_table_find_near(&tables->blocks, address);
    uint64_t cost = ledger_tally(ledger, STORAGE_MALLOC)->live_blocks + tables->blocks.closed_count;

    if (block || tables->search_credit < cost)
        return block;
    tables->search_credit -= cost;
    return block_table_find_around(&tables->blocks, address);
}

void findings_judge_free(struct ledger *ledger, const struct event *event)
{
    const struct ledger_tables *tables = ledger->tables;
    const struct block *closed = block_table_find(&tables->blocks, event->address);
    struct ledger_finding finding = {
        .figures = {.kind = FINDING_UNKNOWN_FREE, .address = event->address},
        .stack = event->stack,
    };

    if (!closed && !ledger->seen_all) {
        ledger->figures.untracked_frees++;
        return;
    }

    const struct block *container =
        ledger->seen_all ? find_container(ledger, event->address) : NULL;
    const struct mapping *mapping = range_table_find(&tables->ranges, event->address);
    const struct pool_block *pooled =
        ledger->annotations && ledger->seen_all
            ? pool_table_find(&ledger->annotations->pools, event->address)
            : NULL;
    struct any_block block = {0};

    if (pooled) {
        finding.figures.kind = FINDING_MISMATCHED_FREE;
        block = pooled->block;
    } else if (container) {
        finding.figures.kind = FINDING_INTERIOR_FREE;
        block =
            (struct any_block){container->id, container->address, container->size, container->site};
    } else if (mapping && ledger->seen_all) {
        finding.figures.kind = FINDING_MISMATCHED_FREE;
        block = (struct any_block){0, mapping->address, mapping->size, mapping->site};
    } else if (closed) {
        const struct closed_block *history = block_table_history(&tables->blocks, closed);

        finding.figures.kind = FINDING_DOUBLE_FREE;
        finding.freed_at = history->closed_at;
        block = (struct any_block){closed->id, closed->address, closed->size, history->site};
    }
    findings_record(ledger, finding, block.address ? &block : NULL);
}
