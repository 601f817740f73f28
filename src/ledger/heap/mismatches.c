#include "ledger/heap/mismatches.h"

static bool are_of_one_family(enum call_kind made, enum call_kind ended)
{
    if (!call_kind_is_operator(made) || !call_kind_is_operator(ended))
        return call_kind_is_operator(made) == call_kind_is_operator(ended);
    return made == CALL_SOME_NEW || ended == CALL_SOME_DELETE ||
           (made == CALL_NEW_ARRAY) == (ended == CALL_DELETE_ARRAY);
}

/* A handler that operator new calls may end by jumping to free, which then seems to be that new. */
static bool can_be_compared(union heap_call made, union heap_call ended)
{
    return made.is_sure && ended.is_sure && made.kind && !call_kind_only_releases(made.kind) &&
           (call_kind_only_releases(ended.kind) || ended.kind == CALL_REALLOC);
}

void mismatches_judge(const struct heap_blocks *blocks, struct findings *findings,
                      const struct event *event, const struct any_block *block)
{
    union heap_call made = journal_site(blocks->journal, block->site)->call;
    union heap_call ended = event->call;
    struct finding_figures figures = {FINDING_MISMATCHED_FREE, .address = event->address,
                                      .allocated_by = call_kind_names[made.kind],
                                      .freed_by = call_kind_names[ended.kind]};

    if (event->internal || block->id <= blocks->doubted_id)
        return;
    if (made.allocator && ended.allocator && made.allocator != ended.allocator) {
        figures.allocated_by = wire_allocator_name(made.allocator);
        figures.freed_by = wire_allocator_name(ended.allocator);
    } else if (!can_be_compared(made, ended)) {
        return;
    } else if (are_of_one_family(made.kind, ended.kind)) {
        if (!ended.is_sized || !event->size || event->size == block->size)
            return;
        figures.freed_size = event->size;
    }
    findings_record(findings, (struct ledger_finding){figures, .stack = event->stack}, block);
}
