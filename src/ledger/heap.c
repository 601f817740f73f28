/* The malloc family's events. */
#include "ledger/state.h"

static struct weight weigh(const struct ledger *ledger, const struct block *block)
{
    const struct sampling *sampling = &ledger->group->sampling;

    return sampling->interval ? estimate_weight(sampling, block->size, block->id)
                              : (struct weight){.blocks = 1, .bytes = block->size};
}

static void uncount(struct ledger *ledger, const struct block *block)
{
    struct site *site = &ledger->accounts.sites.items[block->site];
    struct weight weight = weigh(ledger, block);

    accounts_subtract(&ledger->accounts, block->site, block->size, weight);
    site->figures.temporary += block->newest ? weight.blocks : 0;
    site->id_sum -= (unsigned __int128)block->id * weight.blocks;
    ledger->group->heap_bytes -= weight.bytes;
    ledger->live_entries--;
}

/* Between samples lie blocks that the ledger never sees, so only the sampler can tell. */
static struct block *find_to_free(struct ledger *ledger, const struct event *event)
{
    struct block *block = block_table_find(&ledger->tables->blocks, event->address);

    if (!block || !block->live) {
        if (!event->internal && !ledger->group->sampling.interval)
            findings_judge_free(ledger, event);
        return NULL;
    }
    if (ledger->group->sampling.interval)
        block->newest = event->was_temporary;
    return block;
}

static void close_block(struct ledger *ledger, struct block *block, struct stack_id stack)
{
    uncount(ledger, block);
    block_table_close(&ledger->tables->blocks, block, stack, ledger->group->limits.closed_blocks);
}

static struct block *find_live(struct ledger *ledger, uint64_t address)
{
    struct block *block = block_table_find(&ledger->tables->blocks, address);

    return block && block->live ? block : NULL;
}

/* NULL if that allocation has ended, even if its address is in use again. */
static struct block *find_allocation(struct ledger *ledger, uint64_t address, uint64_t id)
{
    struct block *block = address ? find_live(ledger, address) : NULL;

    return block && block->id == id ? block : NULL;
}

void heap_allocate(struct ledger *ledger, const struct event *event, struct stack_id stack)
{
    struct ledger_group *group = ledger->group;
    struct ledger_thread *thread = ledger_thread_for(ledger, event->tid);
    struct block *previous = find_allocation(ledger, thread->newest_address, thread->newest_id);

    if (previous)
        previous->newest = false;
    if (ledger->live_entries >= group->limits.live_blocks) {
        ledger->reached[LIMIT_BLOCKS] = true;
        ledger->dropped_events++;
        ledger_lose_track(ledger);
        return;
    }

    uint32_t site = ledger_site_for(ledger, stack, STORAGE_MALLOC);
    struct block *block = block_table_obtain(&ledger->tables->blocks, event->address);
    /* The old owner's realloc has not returned yet, or its free was not seen. */
    if (block->live)
        uncount(ledger, block);
    *block = (struct block){.address = event->address,
                            .size = event->size,
                            .id = ++ledger->last_id,
                            .site = site,
                            .live = true,
                            .newest = true};
    thread->newest_address = event->address;
    thread->newest_id = ledger->last_id;

    struct weight weight = weigh(ledger, block);
    accounts_add(&ledger->accounts, site, block->size, weight, event->time_ns);
    ledger->accounts.sites.items[site].id_sum += (unsigned __int128)ledger->last_id * weight.blocks;
    ledger->live_entries++;
    group->heap_bytes += weight.bytes;
    if (group->heap_bytes > group->peak_bytes)
        group->peak_bytes = group->heap_bytes;
}

void heap_free(struct ledger *ledger, const struct event *event)
{
    struct block *block = find_to_free(ledger, event);

    if (block)
        close_block(ledger, block, event->stack);
}

void heap_begin_realloc(struct ledger *ledger, const struct event *event)
{
    const struct block *block = find_to_free(ledger, event);

    ledger_thread_for(ledger, event->tid)->realloc = (struct open_resize){
        .address = event->address, .id = block ? block->id : 0, .stack = event->stack};
}

void heap_end_realloc(struct ledger *ledger, const struct event *event)
{
    struct ledger_thread *thread = ledger_thread_for(ledger, event->tid);
    struct open_resize begun = thread->realloc;

    thread->realloc = (struct open_resize){0};
    /* NULL is a failure, except from realloc(p, 0), which frees. */
    if (!event->address && event->size)
        return;

    struct block *old = find_allocation(ledger, begun.address, begun.id);
    if (old)
        close_block(ledger, old, begun.stack);
    if (event->address)
        heap_allocate(ledger, event, event->stack.value ? event->stack : begun.stack);
}
