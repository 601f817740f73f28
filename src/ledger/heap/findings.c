#include "ledger/heap/findings.h"

#include "ledger/heap/journal.h"

struct finding_key {
    uint32_t kind;
    struct stack_id stack;
    struct stack_id allocated_at;
    struct stack_id freed_at;
    struct labels labels;
    const char *given_pool;
    const char *freed_by;
};

static void record(struct findings *findings, struct ledger_finding finding)
{
    struct interner *keys = &findings->keys;
    struct finding_key key = {finding.figures.kind,    finding.stack,
                              finding.allocated_at,    finding.freed_at,
                              finding.figures.labels,  finding.figures.given_pool,
                              finding.figures.freed_by};
    uint32_t index = interner_find(keys, &key, sizeof(key));

    if (index == INTERNER_ABSENT) {
        if (findings->list.count >= findings->journal->group->limits.findings) {
            findings->journal->reached[LIMIT_FINDINGS] = true;
            return;
        }
        index = interner_add(keys, &key, sizeof(key));
        vector_push(&findings->list, finding);
    }
    findings->list.items[index].figures.count++;
    if (finding.figures.kind == FINDING_ESCAPED)
        findings->list.items[index].figures.bytes += finding.figures.size;
}

void findings_record(struct findings *findings, struct ledger_finding finding,
                     const struct any_block *block)
{
    struct occurrence occurrence = {
        OCCURRENCE_FINDING, .stack = finding.stack, .address = finding.figures.address,
        .finding = finding.figures.kind, .freed_by = finding.figures.freed_by};

    if (block) {
        finding.figures.block_address = block->address;
        finding.figures.size = block->size;
        finding.figures.block_id = block->id;
        finding.figures.labels = journal_labels(findings->journal, block->site);
        finding.allocated_at = journal_site(findings->journal, block->site)->stack;
    }
    record(findings, finding);
    if (finding.figures.kind == FINDING_ESCAPED)
        journal_tell(findings->journal,
                     (struct occurrence){OCCURRENCE_LEAK, .stack = finding.stack,
                                         .detail = "escaped", .finding = FINDING_ESCAPED},
                     block);
    journal_tell(findings->journal, occurrence, block);
}

void findings_settle(struct findings *findings)
{
    interner_free(&findings->keys);
}

void findings_free(struct findings *findings)
{
    interner_free(&findings->keys);
    vector_free(&findings->list);
}
