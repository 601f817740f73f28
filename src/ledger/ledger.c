#include "ledger/ledger.h"

#include <sys/param.h>

#include "ledger/state.h"

enum {
    FIRST_SEARCH_CREDIT = 1 << 25,
    FIRST_SAMPLE_INTERVAL_NS = 8000000,
    BLOCK_OVERHEAD = 32,
};

const struct ledger_limits ledger_default_limits = {
    .live_blocks = 1 << 29,
    .closed_blocks = 1 << 17,
    .mapping_pieces = 1 << 22,
    .sites = 1 << 22,
    .findings = 10000,
    .threads = 1 << 17,
    .names = 1 << 14,
    .tags = 1 << 16,
    .pool_blocks = 1 << 27,
    .adaptations = 1 << 16,
};

static struct timeline_point present_point(const struct ledger *ledger, uint64_t time_ns)
{
    return (struct timeline_point){time_ns, ledger_tally(ledger, STORAGE_MALLOC)->live_bytes,
                                   ledger_tally(ledger, STORAGE_MAPPED)->live_bytes,
                                   ledger->figures.rss_bytes};
}

static void record_point(struct ledger *ledger, uint64_t time_ns)
{
    timeline_record(&ledger->timeline, present_point(ledger, time_ns));
}

static uint64_t heap_bytes(const struct ledger *ledger)
{
    return ledger_tally(ledger, STORAGE_MALLOC)->live_bytes;
}

static struct ledger *create_empty(struct ledger_group *group, bool seen_all, uint64_t time_ns)
{
    struct ledger *ledger = memory_zeroed(1, sizeof(*ledger));

    ledger->group = group;
    ledger->seen_all = seen_all;
    ledger->start_ns = ledger->next_sample_ns = ledger->time_ns = time_ns;
    ledger->figures.clock.interval_ns = FIRST_SAMPLE_INTERVAL_NS;
    ledger->tables = memory_zeroed(1, sizeof(*ledger->tables));
    ledger->tables->search_credit = FIRST_SEARCH_CREDIT;
    return ledger;
}

struct ledger *ledger_create(struct ledger_group *group, bool from_start, uint64_t time_ns)
{
    struct ledger *ledger = create_empty(group, from_start, time_ns);

    record_point(ledger, time_ns);
    return ledger;
}

struct ledger *ledger_fork(struct ledger *parent, uint64_t time_ns)
{
    struct ledger *child = create_empty(parent->group, parent->seen_all, time_ns);
    struct ledger_group *group = child->group;

    block_table_copy(&child->tables->blocks, &parent->tables->blocks);
    range_table_copy(&child->tables->ranges, &parent->tables->ranges);
    range_table_copy(&child->tables->allocator_ranges, &parent->tables->allocator_ranges);
    child->tables->allocators_sites = word_map_copy(&parent->tables->allocators_sites);
    accounts_inherit(&child->accounts, &parent->accounts, parent->last_id, parent->last_mapping_id,
                     time_ns);
    child->annotations = parent->annotations ? annotations_copy(parent->annotations) : NULL;
    VECTOR_FOR_EACH(scope, &parent->scopes)
        vector_push(&child->scopes,
                    (struct named_totals){scope->name, totals_inherited(&scope->totals, time_ns)});
    child->last_id = child->inherited_id = parent->last_id;
    child->live_entries = parent->live_entries;
    child->last_mapping_id = child->inherited_mapping_id = parent->last_mapping_id;
    child->figures.dropped_events = parent->figures.dropped_events;
    child->figures.rss_bytes = parent->figures.rss_bytes;
    group->heap_bytes += heap_bytes(child);
    if (group->heap_bytes > group->peak_bytes)
        group->peak_bytes = group->heap_bytes;
    record_point(child, time_ns);
    return child;
}

/* The figures stay, and the tables go. */
static void end_process(struct ledger *ledger, uint64_t time_ns)
{
    struct ledger_tables *tables = ledger->tables;

    if (!tables)
        return;
    block_table_free(&tables->blocks);
    range_table_free(&tables->ranges);
    range_table_free(&tables->allocator_ranges);
    word_map_free(&tables->allocators_sites);
    word_map_free(&tables->threads);
    interner_free(&tables->finding_keys);
    free(tables);
    annotations_destroy(ledger->annotations);
    ledger->tables = NULL;
    ledger->annotations = NULL;
    ledger->end_ns = time_ns;
    ledger->group->heap_bytes -= heap_bytes(ledger);
    accounts_settle(&ledger->accounts);
    history_settle(ledger);
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger)
        return;
    end_process(ledger, 0);
    accounts_free(&ledger->accounts);
    timeline_free(&ledger->timeline);
    vector_free(&ledger->findings);
    vector_free(&ledger->scopes);
    vector_free(&ledger->adaptations);
    free(ledger);
}

void ledger_lose_track(struct ledger *ledger)
{
    ledger->seen_all = false;
    block_table_forget_closed(&ledger->tables->blocks);
    /* Blocks that were not seen may lie there, so a scan must take that memory for a root. */
    range_table_free(&ledger->tables->allocator_ranges);
    if (ledger->annotations)
        annotations_lose_track(ledger, ledger->event->kind == EVENT_DROPPED);
}

uint32_t ledger_site_for(struct ledger *ledger, struct stack_id stack, enum storage storage,
                         const struct labels *labels)
{
    struct accounts *accounts = &ledger->accounts;
    struct label_store *store = &ledger->group->labels;
    size_t limit = ledger->group->limits.sites;
    const char *pool = labels ? labels->of[LABEL_POOL] : NULL;
    bool has_room = !labels || interner_count(&store->sets) < limit;
    struct labels_id id =
        labels && has_room ? label_store_add(store, labels) : (struct labels_id){0};
    uint32_t index = has_room ? accounts_find_site(accounts, stack, storage, id) : ACCOUNTS_ABSENT;

    if (index == ACCOUNTS_ABSENT && (!has_room || accounts->sites.count >= limit)) {
        ledger->reached[LIMIT_SITES] = true;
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

struct ledger_thread *ledger_thread_for(struct ledger *ledger, uint32_t tid)
{
    struct ledger_tables *tables = ledger->tables;

    if (tables->recent_thread && tables->recent_thread->key == (uint64_t)tid + 1)
        return tables->recent_thread;
    if (word_map_count(&tables->threads) > ledger->group->limits.threads) {
        ledger->reached[LIMIT_THREADS] = true;
        word_map_free(&tables->threads);
    }
    return tables->recent_thread = word_map_obtain(&tables->threads, (uint64_t)tid + 1);
}

static void end_thread(struct ledger *ledger, uint32_t tid)
{
    struct ledger_thread *thread = ledger_thread_for(ledger, tid);

    word_map_remove(&ledger->tables->threads, thread);
    if (ledger->annotations)
        annotations_end_thread(ledger, tid);
}

static uint64_t footprint(const struct ledger *ledger)
{
    return heap_bytes(ledger) + ledger_tally(ledger, STORAGE_MALLOC)->live_blocks * BLOCK_OVERHEAD +
           ledger_tally(ledger, STORAGE_MAPPED)->live_bytes;
}

/* Returns whether the timeline may have changed. */
static bool dispatch(struct ledger *ledger, const struct event *event)
{
    switch (event->kind) {
    case EVENT_ALLOCATED:
        heap_allocate(ledger, event);
        break;
    case EVENT_FREED:
        heap_free(ledger, event);
        break;
    case EVENT_REALLOC_BEGUN:
        heap_begin_realloc(ledger, event);
        break;
    case EVENT_REALLOC_ENDED:
        heap_end_realloc(ledger, event);
        break;
    case EVENT_MAPPED:
        mapped_add(ledger, event, event->stack);
        break;
    case EVENT_UNMAPPED:
        mapped_remove(ledger, event->address, event->size, UINT64_MAX);
        if (event->is_replaced && ledger->annotations)
            annotations_note_reuse(ledger, event->address, event->size);
        break;
    case EVENT_REMAP_BEGUN:
        mapped_begin_remap(ledger, event);
        break;
    case EVENT_REMAP_ENDED:
        mapped_end_remap(ledger, event);
        break;
    case EVENT_BREAK_MOVED:
        mapped_move_break(ledger, event);
        return false;
    case EVENT_RESIDENT:
        ledger->figures.rss_bytes = event->size;
        ledger->first_anonymous = ledger->first_anonymous ?: event->anonymous_bytes;
        ledger->peak_anonymous = MAX(ledger->peak_anonymous, event->anonymous_bytes);
        break;
    case EVENT_ANNOTATIONS_FOUND:
        annotations_begin(ledger);
        return false;
    case EVENT_ANNOTATED:
    case EVENT_BATCHED:
    case EVENT_BATCH_CUT:
        annotations_apply(ledger, event);
        return false;
    case EVENT_FORKED:
        if (ledger->annotations)
            annotations_keep_thread(ledger, (uint32_t)event->address, event->tid);
        return false;
    case EVENT_PROCESS_ENDED:
        end_process(ledger, event->time_ns);
        return false;
    case EVENT_THREAD_ENDED:
        end_thread(ledger, event->tid);
        return false;
    case EVENT_DROPPED:
        ledger->figures.dropped_events += event->size;
        ledger->gaps++;
        ledger_lose_track(ledger);
        return false;
    case EVENT_UNSEEN:
        ledger_lose_track(ledger);
        return false;
    }
    return true;
}

void ledger_apply(struct ledger *ledger, const struct event *event)
{
    if (event->time_ns >= ledger->next_sample_ns)
        history_advance(ledger, event->time_ns);
    ledger->event = event;
    ledger->time_ns = event->time_ns ?: ledger->time_ns;

    bool has_changed = dispatch(ledger, event);

    ledger->event = NULL;
    if (!has_changed)
        return;
    ledger->tables->search_credit += 4;
    ledger->peak_footprint = MAX(ledger->peak_footprint, footprint(ledger));
    record_point(ledger, event->time_ns);
}

void ledger_prefetch(const struct ledger *ledger, uint64_t address)
{
    block_table_prefetch(&ledger->tables->blocks, address);
}

static void summarize_site(const struct ledger *ledger, uint32_t index,
                           struct ledger_summary *summary)
{
    struct site site = accounts_present_site(&ledger->accounts, index);
    struct growth_history history;

    if (!site_has_held_blocks(&site))
        return;
    if (site.worst_tick != ledger->figures.ticks.worst)
        site.figures.in_ticks.worst_allocations = 0;

    bool has_history =
        !ledger->history_is_gone && accounts_history(&ledger->accounts, index, &history);

    vector_push(
        &summary->sites,
        (struct ledger_site){
            site.stack, site.storage, ledger_labels(ledger, index), site.figures, site.id,
            history_age_ns(ledger, &site, summary->figures.clock.elapsed_ns),
            has_history ? arena_copy(&summary->histories, &history, sizeof(history)) : NULL});
}

struct ledger_summary ledger_summarize(const struct ledger *ledger, uint64_t time_ns)
{
    const struct accounts *accounts = &ledger->accounts;
    struct ledger_summary summary = {.figures = ledger->figures};
    uint64_t now = ledger->tables ? time_ns : ledger->end_ns;
    uint64_t last_sample_ns = ledger->figures.clock.count ? (ledger->figures.clock.count - 1) *
                                                                ledger->figures.clock.interval_ns
                                                          : 0;

    summary.figures.clock.elapsed_ns =
        MAX(now > ledger->start_ns ? now - ledger->start_ns : 0, last_sample_ns);
    for (size_t storage = 0; storage < STORAGE_POOLED; storage++)
        summary.figures.totals[storage] = accounts->books[storage].totals;
    for (uint32_t i = 0; i < accounts->sites.count; i++)
        summarize_site(ledger, i, &summary);
    VECTOR_FOR_EACH(pool, &accounts->pools)
        vector_push(&summary.pools, (struct named_totals){pool->pool, pool->totals});
    vector_append(&summary.scopes, ledger->scopes.items, ledger->scopes.count);
    vector_append(&summary.adaptations, ledger->adaptations.items, ledger->adaptations.count);
    if (ledger->history_is_gone)
        summary.figures.clock.count = 0;
    vector_append(&summary.findings, ledger->findings.items, ledger->findings.count);
    vector_append(&summary.sizes, accounts->sizes.items, accounts->sizes.count);
    notes_describe(ledger, &summary.notes);

    /* The last point is the present, whether or not it is the highest of its interval. */
    const timeline_points *points = &ledger->timeline.points;
    uint64_t after_last = vector_last(points)->time_ns + 1;
    vector_append(&summary.timeline, points->items, points->count);
    vector_push(&summary.timeline, present_point(ledger, now > after_last ? now : after_last));
    return summary;
}

void ledger_summary_free(struct ledger_summary *summary)
{
    vector_free(&summary->sites);
    arena_free(&summary->histories);
    vector_free(&summary->pools);
    vector_free(&summary->scopes);
    vector_free(&summary->adaptations);
    vector_free(&summary->findings);
    vector_free(&summary->timeline);
    vector_free(&summary->sizes);
    string_list_free(&summary->notes);
}
