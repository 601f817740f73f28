/* Decides what a free of something other than a live block proves. */
#include "ledger/state.h"

struct finding_key {
    uint32_t kind;
    struct stack_id stack;
    struct stack_id allocated_at;
    struct stack_id freed_at;
};

static void record(struct ledger *ledger, struct ledger_finding finding)
{
    struct interner *keys = &ledger->tables->finding_keys;
    struct finding_key key = {finding.figures.kind, finding.stack, finding.allocated_at,
                              finding.freed_at};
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
}

static void blame(const struct ledger *ledger, struct ledger_finding *finding,
                  enum finding_kind kind, const struct block *block, uint32_t site)
{
    finding->figures.kind = kind;
    finding->figures.block_address = block->address;
    finding->figures.size = block->size;
    finding->figures.block_id = block->id;
    finding->allocated_at = ledger->accounts.sites.items[site].stack;
}

/* Searching the whole table is rationed, or a storm of bad frees would stall the ring. */
static const struct block *find_container(struct ledger *ledger, uint64_t address)
{
    struct ledger_tables *tables = ledger->tables;
    const struct block *block = block_table_find_near(&tables->blocks, address);
    uint64_t cost =
        ledger->accounts.totals[STORAGE_MALLOC].tally.live_blocks + tables->blocks.closed_count;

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
        ledger->untracked_frees++;
        return;
    }

    const struct block *container =
        ledger->seen_all ? find_container(ledger, event->address) : NULL;
    const struct mapping *mapping = range_table_find(&tables->ranges, event->address);
    if (container) {
        blame(ledger, &finding, FINDING_INTERIOR_FREE, container, container->site);
    } else if (mapping && ledger->seen_all) {
        struct block block = {.address = mapping->address, .size = mapping->size};

        blame(ledger, &finding, FINDING_MISMATCHED_FREE, &block, mapping->site);
    } else if (closed) {
        const struct closed_block *history = block_table_history(&tables->blocks, closed);

        blame(ledger, &finding, FINDING_DOUBLE_FREE, closed, history->site);
        finding.freed_at = history->closed_at;
    }
    record(ledger, finding);
}
