#include "ledger/heap/heap_blocks.h"

static const struct stack_id no_stack;

static struct any_block describe(const struct block *live)
{
    return (struct any_block){live->id, live->address, live->size, live->site};
}

/* A forked child did not allocate what it inherited, so that is no temporary of its own. */
static bool is_temporary(const struct journal *journal, const struct block *block)
{
    return block->newest && (block->id > journal->inherited_id || journal_is_sampled(journal));
}

/* `closed_at` differs from `stack` after a realloc, whose block went stale when the call began. */
static void uncount(struct heap_blocks *blocks, const struct block *block, struct stack_id stack,
                    struct stack_id closed_at, struct heap_changes *changes)
{
    struct journal *journal = blocks->journal;
    const struct any_block *ended =
        heap_changes_add(changes, HEAP_BLOCK_ENDED, describe(block), closed_at);
    struct weight weight = journal_uncount(journal, ended, stack, false);

    if (is_temporary(journal, block))
        accounts_count_temporary(&journal->accounts, block->site, weight);
    journal->group->heap_bytes -= weight.bytes;
    blocks->live_count--;
}

/*
 * Between two samples lie blocks that the ledger never sees, so only the sampler can tell whether
 * a sampled block was temporary.
 */
static struct block *find_to_free(struct heap_blocks *blocks, const struct event *event)
{
    struct block *block = block_table_change(&blocks->table, event->address);

    if (block && journal_is_sampled(blocks->journal))
        block->newest = event->was_temporary;
    return block;
}

static void remember_closed(struct heap_blocks *blocks, struct block *block, struct stack_id stack)
{
    block_table_close(&blocks->table, block, stack, blocks->journal->group->limits.closed_blocks);
}

/* NULL if that allocation has ended, even if its address is in use again. */
static struct block *find_allocation(struct heap_blocks *blocks, uint64_t address, uint64_t id)
{
    struct block *block = address ? block_table_change(&blocks->table, address) : NULL;

    return block && block->id == id ? block : NULL;
}

static uint32_t labelled_site(struct journal *journal, struct stack_id stack, struct labels_id tags,
                              const struct labels *context)
{
    struct labels labels = label_store_get(&journal->group->labels, tags);

    labels.of[LABEL_SCOPE] = context->of[LABEL_SCOPE];
    return journal_site_for(journal, stack, STORAGE_MALLOC, &labels);
}

/* Where a new block comes from. After a realloc, that is what the call began with. */
struct origin {
    struct stack_id stack;
    struct labels_id tags;
    union heap_call call;
};

static bool allocate(struct heap_blocks *blocks, struct heap_thread *thread,
                     const struct event *event, struct origin origin, const struct labels *context,
                     struct heap_changes *changes)
{
    struct journal *journal = blocks->journal;
    struct block *previous = find_allocation(blocks, thread->newest_address, thread->newest_id);

    if (previous)
        previous->newest = false;
    if (journal_is_sampled(journal) && !journal_takes_sample(journal, event))
        return true;
    if (blocks->live_count >= journal->group->limits.live_blocks) {
        journal->reached[LIMIT_BLOCKS] = true;
        journal->figures.dropped_events++;
        return false;
    }

    uint32_t site = context ? labelled_site(journal, origin.stack, origin.tags, context)
                            : journal_site_for(journal, origin.stack, STORAGE_MALLOC, NULL);
    if (event->is_allocators_own)
        word_map_obtain(&blocks->allocators_sites, (uint64_t)site + 1);

    struct block *block = block_table_obtain(&blocks->table, event->address);
    /* The old owner's realloc has not returned yet, or its free was not seen. */
    if (block->live)
        uncount(blocks, block, no_stack, no_stack, changes);
    *block = (struct block){.address = event->address,
                            .size = event->size,
                            .id = ++journal->last_id,
                            .site = site,
                            .live = true,
                            .newest = true};
    thread->newest_address = event->address;
    thread->newest_id = journal->last_id;

    const struct any_block *begun =
        heap_changes_add(changes, HEAP_BLOCK_BEGAN, describe(block), no_stack);

    group_add_heap_bytes(journal->group, journal_count(journal, begun).bytes);
    accounts_note_call(&journal->accounts, site, origin.call);
    blocks->live_count++;
    return true;
}

/* This and the next take much of a busy run's time, so all that they call is inlined. */
__attribute__((flatten)) bool heap_blocks_allocate(struct heap_blocks *blocks,
                                                   struct heap_thread *thread,
                                                   const struct event *event,
                                                   const struct labels *context,
                                                   struct heap_changes *changes)
{
    return allocate(blocks, thread, event, (struct origin){event->stack, .call = event->call},
                    context, changes);
}

__attribute__((flatten)) bool heap_blocks_close(struct heap_blocks *blocks,
                                                const struct event *event,
                                                struct heap_changes *changes)
{
    struct block *block = find_to_free(blocks, event);

    if (!block)
        return false;
    uncount(blocks, block, event->stack, event->stack, changes);
    remember_closed(blocks, block, event->stack);
    return true;
}

bool heap_blocks_begin_realloc(struct heap_blocks *blocks, struct heap_thread *thread,
                               const struct event *event, struct heap_changes *changes)
{
    const struct block *block = find_to_free(blocks, event);

    thread->realloc = (struct open_resize){.address = event->address,
                                           .stack = event->stack,
                                           .call = event->call,
                                           .era = blocks->table.era,
                                           .gaps = blocks->journal->gaps};
    if (!block)
        return false;
    thread->realloc.id = block->id;
    thread->realloc.tags = journal_site(blocks->journal, block->site)->labels;
    heap_changes_add(changes, HEAP_BLOCK_RESIZING, describe(block), event->stack);
    return true;
}

bool heap_blocks_end_realloc(struct heap_blocks *blocks, struct heap_thread *thread,
                             const struct event *event, const struct labels *context,
                             struct heap_changes *changes)
{
    struct open_resize begun = open_resize_end(&thread->realloc, blocks->journal);
    struct block *old = find_allocation(blocks, begun.address, begun.id);

    /* NULL is a failure, which leaves the old block in use, except from realloc(p, 0). */
    if (!event->address && event->size) {
        if (old)
            heap_changes_add_reuse(changes, old->address, old->size ?: 1);
        return true;
    }
    if (old) {
        uncount(blocks, old, begun.stack, no_stack, changes);
        /* In a new era an unseen call may have reused the address, so another free is no error. */
        if (begun.era == blocks->table.era)
            remember_closed(blocks, old, begun.stack);
        else
            block_table_remove(&blocks->table, begun.address);
    }
    return !event->address ||
           allocate(blocks, thread, event,
                    (struct origin){event->stack.value ? event->stack : begun.stack, begun.tags,
                                    begun.call},
                    context, changes);
}

bool heap_blocks_find(const struct heap_blocks *blocks, uint64_t address, struct any_block *found)
{
    const struct block *block = address ? block_table_find(&blocks->table, address) : NULL;

    if (!block || !block->live)
        return false;
    *found = describe(block);
    return true;
}

bool heap_blocks_find_container(struct heap_blocks *blocks, uint64_t address,
                                struct any_block *found)
{
    const struct block *block = block_table_find_near(&blocks->table, address);
    uint64_t cost = blocks->live_count + blocks->table.closed_count;

    if (!block && blocks->search_credit >= cost) {
        blocks->search_credit -= cost;
        block = block_table_find_around(&blocks->table, address);
    }
    if (block)
        *found = describe(block);
    return block != NULL;
}

void heap_blocks_set_site(struct heap_blocks *blocks, uint64_t address, uint32_t site)
{
    block_table_change(&blocks->table, address)->site = site;
}

bool heap_blocks_is_allocators_own(const struct heap_blocks *blocks, const struct block *live)
{
    return word_map_find(&blocks->allocators_sites, (uint64_t)live->site + 1) != NULL;
}

void heap_blocks_inherit(struct heap_blocks *child, struct heap_blocks *parent)
{
    block_table_copy(&child->table, &parent->table);
    child->live_count = parent->live_count;
    child->doubted_id = parent->doubted_id;
    child->allocators_sites = word_map_copy(&parent->allocators_sites);
}

void heap_blocks_free(struct heap_blocks *blocks)
{
    block_table_free(&blocks->table);
    word_map_free(&blocks->allocators_sites);
}
