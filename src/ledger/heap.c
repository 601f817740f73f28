/* The malloc family's events. */
#include "ledger/state.h"

/* A forked child did not allocate what it inherited, so that is no temporary of its own. */
static bool is_temporary(const struct ledger *ledger, const struct block *block)
{
    return block->newest && (block->id > ledger->inherited_id || ledger->group->sampling.interval);
}

static void uncount(struct ledger *ledger, const struct block *block, struct stack_id stack)
{
    struct weight weight = ledger_uncount(
        ledger, &(struct any_block){block->id, block->address, block->size, block->site}, stack,
        false);

    if (is_temporary(ledger, block))
        accounts_count_temporary(&ledger->accounts, block->site, weight);
    ledger->group->heap_bytes -= weight.bytes;
    ledger->live_entries--;
}

/* Between samples lie blocks that the ledger never sees, so only the sampler can tell. */
static struct block *find_to_free(struct ledger *ledger, const struct event *event)
{
    struct block *block = block_table_change(&ledger->tables->blocks, event->address);

    if (!block) {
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
    uncount(ledger, block, stack);
    block_table_close(&ledger->tables->blocks, block, stack, ledger->group->limits.closed_blocks);
}

bool heap_find(const struct ledger *ledger, uint64_t address, struct any_block *found)
{
    const struct block *block = address ? block_table_find(&ledger->tables->blocks, address) : NULL;

    if (!block || !block->live)
        return false;
    *found = (struct any_block){block->id, address, block->size, block->site};
    return true;
}

/* NULL if that allocation has ended, even if its address is in use again. */
static struct block *find_allocation(struct ledger *ledger, uint64_t address, uint64_t id)
{
    struct block *block = address ? block_table_change(&ledger->tables->blocks, address) : NULL;

    return block && block->id == id ? block : NULL;
}

static uint32_t labelled_site(struct ledger *ledger, const struct event *event,
                              struct stack_id stack, struct labels_id tags)
{
    struct labels labels = label_store_get(&ledger->group->labels, tags);

    labels.of[LABEL_SCOPE] = scopes_innermost(ledger, event->tid);
    return ledger_site_for(ledger, stack, STORAGE_MALLOC, &labels);
}

static void allocate(struct ledger *ledger, const struct event *event, struct stack_id stack,
                     struct labels_id tags)
{
    struct ledger_group *group = ledger->group;
    struct ledger_thread *thread = ledger_thread_for(ledger, event->tid);
    struct block *previous = find_allocation(ledger, thread->newest_address, thread->newest_id);

    if (previous)
        previous->newest = false;
    if (ledger->live_entries >= group->limits.live_blocks) {
        ledger->reached[LIMIT_BLOCKS] = true;
        ledger->figures.dropped_events++;
        ledger_lose_track(ledger);
        return;
    }

    uint32_t site = ledger->annotations ? labelled_site(ledger, event, stack, tags)
                                        : ledger_site_for(ledger, stack, STORAGE_MALLOC, NULL);
    if (event->is_allocators_own)
        word_map_obtain(&ledger->tables->allocators_sites, (uint64_t)site + 1);

    struct block *block = block_table_obtain(&ledger->tables->blocks, event->address);
    /* The old owner's realloc has not returned yet, or its free was not seen. */
    if (block->live)
        uncount(ledger, block, (struct stack_id){0});
    *block = (struct block){.address = event->address,
                            .size = event->size,
                            .id = ++ledger->last_id,
                            .site = site,
                            .live = true,
                            .newest = true};
    thread->newest_address = event->address;
    thread->newest_id = ledger->last_id;

    struct weight weight =
        ledger_count(ledger, &(struct any_block){block->id, block->address, block->size, site});

    ledger->live_entries++;
    group->heap_bytes += weight.bytes;
    if (group->heap_bytes > group->peak_bytes)
        group->peak_bytes = group->heap_bytes;
}

void heap_allocate(struct ledger *ledger, const struct event *event)
{
    allocate(ledger, event, event->stack, (struct labels_id){0});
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

    if (ledger->annotations)
        annotations_note_realloc(ledger, event->address, event->stack);

    ledger_thread_for(ledger, event->tid)->realloc = (struct open_resize){
        .address = event->address,
        .id = block ? block->id : 0,
        .stack = event->stack,
        .tags = block ? ledger_site(ledger, block->site)->labels : (struct labels_id){0},
        .era = ledger->tables->blocks.era,
        .gaps = ledger->gaps};
}

void heap_end_realloc(struct ledger *ledger, const struct event *event)
{
    struct block_table *blocks = &ledger->tables->blocks;
    struct open_resize begun =
        ledger_end_resize(ledger, &ledger_thread_for(ledger, event->tid)->realloc);
    struct block *old = find_allocation(ledger, begun.address, begun.id);

    /* NULL is a failure, except from realloc(p, 0), which frees. */
    if (!event->address && event->size) {
        if (old && ledger->annotations)
            annotations_note_reuse(ledger, old->address, old->size ?: 1);
        return;
    }
    if (old && begun.era == blocks->era) {
        close_block(ledger, old, begun.stack);
    } else if (old) {
        /* An unseen call may have reused the address, so another free of it is no error. */
        uncount(ledger, old, begun.stack);
        block_table_remove(blocks, begun.address);
    }
    if (event->address)
        allocate(ledger, event, event->stack.value ? event->stack : begun.stack, begun.tags);
}
