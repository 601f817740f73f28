#include "ledger/annotations/indexes.h"

struct indexes indexes_create(struct journal *journal)
{
    return (struct indexes){.journal = journal,
                            .ticks.journal = journal,
                            .closed.journal = journal,
                            .scopes.journal = journal,
                            .origins.journal = journal};
}

void indexes_add(struct indexes *indexes, const struct any_block *block)
{
    const struct journal *journal = indexes->journal;

    ticks_count_for(&indexes->ticks, block->site)->allocations +=
        journal_weigh(journal, block).blocks;
    closed_clear(&indexes->closed, layer_of(journal, block), block->address, block->size ?: 1);
    scopes_add(&indexes->scopes, block);
    origins_add(&indexes->origins, block);
}

void indexes_remove(struct indexes *indexes, const struct any_block *block,
                    struct stack_id closed_at, bool cancelled)
{
    ticks_count_for(&indexes->ticks, block->site)->frees +=
        cancelled ? 0 : journal_weigh(indexes->journal, block).blocks;
    scopes_subtract(&indexes->scopes, block, cancelled);
    ignored_remove(&indexes->ignored, block);
    indexes_move_out(indexes, block, closed_at);
}

void indexes_move_out(struct indexes *indexes, const struct any_block *block,
                      struct stack_id closed_at)
{
    origins_remove(&indexes->origins, block);
    closed_add(&indexes->closed, block, closed_at);
}

void indexes_move_in(struct indexes *indexes, const struct any_block *block)
{
    closed_clear(&indexes->closed, LAYER_POOLS, block->address, block->size ?: 1);
    indexes_update(indexes, block);
}

void indexes_update(struct indexes *indexes, const struct any_block *block)
{
    scopes_update(&indexes->scopes, block);
    origins_add(&indexes->origins, block);
}

/* A child's ticks start afresh. */
void indexes_inherit(struct indexes *child, struct indexes *parent)
{
    closed_inherit(&child->closed, &parent->closed);
    scopes_inherit(&child->scopes, &parent->scopes);
    origins_inherit(&child->origins, &parent->origins);
    ignored_inherit(&child->ignored, &parent->ignored);
}

void indexes_settle(struct indexes *indexes)
{
    ticks_free(&indexes->ticks);
    closed_forget_all(&indexes->closed);
    scopes_settle(&indexes->scopes);
    origins_free(&indexes->origins);
    ignored_free(&indexes->ignored);
}

void indexes_free(struct indexes *indexes)
{
    indexes_settle(indexes);
    scopes_free(&indexes->scopes);
}
