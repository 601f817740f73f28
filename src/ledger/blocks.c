/* What happens to every block, of the heap or of a pool, as it begins and ends. */
#include "ledger/state.h"

void ledger_tell(const struct ledger *ledger, struct occurrence occurrence,
                 const struct any_block *block)
{
    if (!ledger_is_observed(ledger, occurrence.kind))
        return;
    occurrence.time_ns = ledger->time_ns;
    occurrence.tid = ledger->event ? ledger->event->tid : 0;
    occurrence.is_held = ledger->event && ledger->event->is_held;
    if (block) {
        occurrence.address = occurrence.address ?: block->address;
        occurrence.size = occurrence.kind == OCCURRENCE_ADAPT ? occurrence.size : block->size;
        occurrence.block_id = block->id;
        occurrence.storage = ledger_site(ledger, block->site)->storage;
        occurrence.allocated_at = ledger_site(ledger, block->site)->stack;
        occurrence.labels = ledger_labels(ledger, block->site);
    }
    ledger->observer.observe(ledger->observer.context, &occurrence);
}

struct weight ledger_count(struct ledger *ledger, const struct any_block *block)
{
    struct weight weight = ledger_weigh(ledger, block);

    if (ledger->annotations)
        annotations_note_birth(ledger, block);
    accounts_add(&ledger->accounts, block, weight, ledger->time_ns);
    if (ledger_is_observed(ledger, OCCURRENCE_ALLOC))
        ledger_tell(
            ledger,
            (struct occurrence){OCCURRENCE_ALLOC, .stack = ledger_site(ledger, block->site)->stack},
            block);
    return weight;
}

struct weight ledger_uncount(struct ledger *ledger, const struct any_block *block,
                             struct stack_id stack, bool cancelled)
{
    struct weight weight = ledger_weigh(ledger, block);

    if (ledger->annotations)
        annotations_note_end(ledger, block, stack, cancelled);
    accounts_subtract(&ledger->accounts, block, weight, cancelled);
    if (ledger_is_observed(ledger, OCCURRENCE_CLOSE))
        ledger_tell(ledger, (struct occurrence){OCCURRENCE_CLOSE, .stack = stack}, block);
    return weight;
}

void ledger_observe(struct ledger *ledger, struct observer observer)
{
    ledger->observer = observer;
}

void ledger_tell_lost(struct ledger *ledger, uint64_t address)
{
    struct any_block block;

    if (heap_find(ledger, address, &block) &&
        !(ledger->annotations && scopes_has_escaped(ledger, &block)))
        ledger_tell(ledger,
                    (struct occurrence){OCCURRENCE_LEAK,
                                        .stack = ledger_site(ledger, block.site)->stack,
                                        .detail = "lost"},
                    &block);
}
