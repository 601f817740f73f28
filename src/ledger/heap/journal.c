#include "ledger/heap/journal.h"

uint32_t journal_site_for(struct journal *journal, struct stack_id stack, enum storage storage,
                          const struct labels *labels)
{
    struct accounts *accounts = &journal->accounts;
    struct label_store *store = &journal->group->labels;
    size_t limit = journal->group->limits.sites;
    const char *pool = labels ? labels->of[LABEL_POOL] : NULL;
    bool has_room = !labels || interner_count(&store->sets) < limit;
    struct labels_id id =
        labels && has_room ? label_store_add(store, labels) : (struct labels_id){0};
    uint32_t index = has_room ? accounts_find_site(accounts, stack, storage, id) : ACCOUNTS_ABSENT;

    if (index == ACCOUNTS_ABSENT && (!has_room || accounts->sites.count >= limit)) {
        journal->reached[LIMIT_SITES] = true;
        stack.value = 0;
        id = label_store_add(store, &(struct labels){{[LABEL_POOL] = pool}});
        index = accounts_find_site(accounts, stack, storage, id);
    }
    if (index != ACCOUNTS_ABSENT)
        return index;
    return accounts_add_site(
        accounts,
        (struct site){stack, storage, id, .pool = pool ? accounts_pool(accounts, pool) : 0});
}

void journal_tell(const struct journal *journal, struct occurrence occurrence,
                  const struct any_block *block)
{
    if (!journal_is_observed(journal, occurrence.kind))
        return;
    occurrence.time_ns = journal->time_ns;
    occurrence.tid = journal->event ? journal->event->tid : 0;
    occurrence.is_held = journal->event && journal->event->is_held;
    if (block) {
        occurrence.address = occurrence.address ?: block->address;
        occurrence.size = occurrence.kind == OCCURRENCE_ADAPT ? occurrence.size : block->size;
        occurrence.block_id = block->id;
        occurrence.storage = journal_site(journal, block->site)->storage;
        occurrence.allocated_at = journal_site(journal, block->site)->stack;
        occurrence.labels = journal_labels(journal, block->site);
    }
    journal->observer.observe(journal->observer.context, &occurrence);
}

static uint64_t present_interval(const struct journal *journal)
{
    return journal->widenings.count ? vector_last(&journal->widenings)->interval
                                    : journal->group->sampling.interval;
}

bool journal_widen(struct journal *journal, uint64_t interval)
{
    if (interval <= present_interval(journal))
        return true;
    if (journal->widenings.count == JOURNAL_MAX_WIDENINGS)
        return false;
    vector_push(&journal->widenings, (struct widening){journal->last_id + 1, interval});
    if (interval > journal->group->widest_interval)
        journal->group->widest_interval = interval;
    return true;
}

bool journal_takes_sample(struct journal *journal, const struct event *event)
{
    const struct sampling *run = &journal->group->sampling;
    uint64_t interval = event->sample_interval ?: run->interval;

    if (!journal_widen(journal, interval)) {
        journal->figures.dropped_events++;
        return false;
    }
    return interval == present_interval(journal) ||
           estimate_survives(&(struct sampling){present_interval(journal), run->seed}, interval,
                             event->size, ++journal->thinned);
}

static bool is_sampled_by_gate(const struct journal *journal, uint32_t index)
{
    const struct site *site = journal_site(journal, index);

    return site->storage == STORAGE_MALLOC ||
           (site->storage == STORAGE_POOLED && site->pool + 1 == journal->objects_book);
}

/* The blocks of a program's own pools are always sampled at the run's interval. */
struct weight journal_weigh_sample(const struct journal *journal, const struct any_block *block)
{
    struct sampling sampling = journal->group->sampling;
    const struct widening *widening = vector_floor(&journal->widenings, first_id, block->id);

    if (widening && is_sampled_by_gate(journal, block->site))
        sampling.interval = widening->interval;
    return estimate_weight(&sampling, block->size, block->id);
}

/* Its share of the group's heap. */
static uint64_t heap_bytes(const struct journal *journal)
{
    return journal_tally(journal, STORAGE_MALLOC)->live_bytes + journal_objects(journal).live_bytes;
}

void journal_inherit(struct journal *child, struct journal *parent, uint64_t last_mapping_id)
{
    vector_append(&child->widenings, parent->widenings.items, parent->widenings.count);
    accounts_inherit(&child->accounts, &parent->accounts, parent->last_id, last_mapping_id,
                     child->time_ns);
    child->last_id = child->inherited_id = parent->last_id;
    child->objects_book = parent->objects_book;
    child->figures.dropped_events = parent->figures.dropped_events;
    child->figures.unseen_pools = parent->figures.unseen_pools;
    child->figures.rss_bytes = parent->figures.rss_bytes;
    group_add_heap_bytes(child->group, heap_bytes(child));
}

void journal_settle(struct journal *journal)
{
    journal->group->heap_bytes -= heap_bytes(journal);
    accounts_settle(&journal->accounts);
}

void journal_free(struct journal *journal)
{
    vector_free(&journal->widenings);
    accounts_free(&journal->accounts);
}
