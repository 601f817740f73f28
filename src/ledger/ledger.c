#include "ledger/ledger.h"

#include <sys/param.h>

#include "base/units.h"
#include "ledger/state.h"

enum {
    FIRST_SEARCH_CREDIT = 1 << 25,
    FIRST_SAMPLE_INTERVAL_NS = 8000000,
    BLOCK_OVERHEAD = 32,
    NOTEWORTHY_GROWTH = 16 << 20,
};

const struct ledger_limits ledger_default_limits = {
    .live_blocks = 1 << 29,
    .closed_blocks = 1 << 17,
    .mapping_pieces = 1 << 22,
    .sites = 1 << 22,
    .findings = 1000,
    .threads = 1 << 17,
};

static struct timeline_point present_point(const struct ledger *ledger, uint64_t time_ns)
{
    const struct totals *totals = ledger->accounts.totals;

    return (struct timeline_point){time_ns, totals[STORAGE_MALLOC].tally.live_bytes,
                                   totals[STORAGE_MAPPED].tally.live_bytes, ledger->rss_bytes};
}

static void record_point(struct ledger *ledger, uint64_t time_ns)
{
    timeline_record(&ledger->timeline, present_point(ledger, time_ns));
}

static uint64_t heap_bytes(const struct ledger *ledger)
{
    return ledger->accounts.totals[STORAGE_MALLOC].tally.live_bytes;
}

static struct ledger *create_empty(struct ledger_group *group, bool seen_all, uint64_t time_ns)
{
    struct ledger *ledger = memory_zeroed(1, sizeof(*ledger));

    ledger->group = group;
    ledger->seen_all = seen_all;
    ledger->start_ns = ledger->next_sample_ns = time_ns;
    ledger->clock.interval_ns = FIRST_SAMPLE_INTERVAL_NS;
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

struct ledger *ledger_fork(const struct ledger *parent, uint64_t time_ns)
{
    struct ledger *child = create_empty(parent->group, parent->seen_all, time_ns);
    struct ledger_group *group = child->group;
    const struct ledger_thread *thread;

    block_table_copy(&child->tables->blocks, &parent->tables->blocks);
    range_table_copy(&child->tables->ranges, &parent->tables->ranges);
    range_table_copy(&child->tables->allocator_ranges, &parent->tables->allocator_ranges);
    accounts_inherit(&child->accounts, &parent->accounts, time_ns);
    child->last_id = parent->last_id;
    child->live_entries = parent->live_entries;
    child->last_mapping_id = parent->last_mapping_id;
    child->dropped_events = parent->dropped_events;
    child->rss_bytes = parent->rss_bytes;
    /* The child allocated none of these, so none is a temporary of its own. */
    for (size_t i = 0; (thread = word_map_next(&parent->tables->threads, sizeof(*thread), &i));) {
        struct block *block = thread->newest_address
                                  ? block_table_find(&child->tables->blocks, thread->newest_address)
                                  : NULL;

        if (block)
            block->newest = false;
    }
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
    word_map_free(&tables->threads);
    interner_free(&tables->finding_keys);
    free(tables);
    ledger->tables = NULL;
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
    free(ledger);
}

void ledger_lose_track(struct ledger *ledger)
{
    ledger->seen_all = false;
    block_table_forget_closed(&ledger->tables->blocks);
}

uint32_t ledger_site_for(struct ledger *ledger, struct stack_id stack, enum storage storage)
{
    uint32_t site = accounts_site(&ledger->accounts, stack, storage, ledger->group->limits.sites);

    if (ledger->accounts.sites.items[site].stack.value != stack.value)
        ledger->reached[LIMIT_SITES] = true;
    return site;
}

struct ledger_thread *ledger_thread_for(struct ledger *ledger, uint32_t tid)
{
    struct word_map *threads = &ledger->tables->threads;

    if (threads->count > ledger->group->limits.threads) {
        ledger->reached[LIMIT_THREADS] = true;
        word_map_free(threads);
    }
    return word_map_obtain(threads, sizeof(struct ledger_thread), (uint64_t)tid + 1);
}

static void end_thread(struct ledger *ledger, uint32_t tid)
{
    struct ledger_thread *thread = ledger_thread_for(ledger, tid);

    word_map_remove(&ledger->tables->threads, sizeof(*thread), thread);
}

static uint64_t footprint(const struct ledger *ledger)
{
    const struct totals *totals = ledger->accounts.totals;

    return heap_bytes(ledger) + totals[STORAGE_MALLOC].tally.live_blocks * BLOCK_OVERHEAD +
           totals[STORAGE_MAPPED].tally.live_bytes;
}

void ledger_apply(struct ledger *ledger, const struct event *event)
{
    if (event->time_ns >= ledger->next_sample_ns)
        history_advance(ledger, event->time_ns);
    switch (event->kind) {
    case EVENT_ALLOCATED:
        heap_allocate(ledger, event, event->stack);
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
        break;
    case EVENT_REMAP_BEGUN:
        mapped_begin_remap(ledger, event);
        break;
    case EVENT_REMAP_ENDED:
        mapped_end_remap(ledger, event);
        break;
    case EVENT_RESIDENT:
        ledger->rss_bytes = event->size;
        ledger->first_anonymous = ledger->first_anonymous ?: event->anonymous_bytes;
        ledger->peak_anonymous = MAX(ledger->peak_anonymous, event->anonymous_bytes);
        break;
    case EVENT_PROCESS_ENDED:
        end_process(ledger, event->time_ns);
        return;
    case EVENT_THREAD_ENDED:
        end_thread(ledger, event->tid);
        return;
    case EVENT_DROPPED:
        ledger->dropped_events += event->size;
        ledger_lose_track(ledger);
        return;
    case EVENT_UNSEEN:
        ledger_lose_track(ledger);
        return;
    }
    ledger->tables->search_credit += 4;
    ledger->peak_footprint = MAX(ledger->peak_footprint, footprint(ledger));
    record_point(ledger, event->time_ns);
}

void ledger_prefetch(const struct ledger *ledger, uint64_t address)
{
    block_table_prefetch(&ledger->tables->blocks, address);
}

static void describe_limits(const struct ledger *ledger, string_list *notes)
{
    const struct ledger_limits *limits = &ledger->group->limits;
    const struct {
        size_t limit;
        const char *what;
    } rows[LIMIT_COUNT] = {
        [LIMIT_BLOCKS] = {limits->live_blocks, "live blocks; further ones count as dropped events"},
        [LIMIT_MAPPINGS] = {limits->mapping_pieces,
                            "mappings; further ones count as dropped events"},
        [LIMIT_SITES] = {limits->sites, "sites; further ones share a site without a stack"},
        [LIMIT_FINDINGS] = {limits->findings, "distinct findings; further ones are not listed"},
        [LIMIT_THREADS] = {limits->threads, "threads; counts of temporary blocks may be too high"},
    };

    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        if (ledger->reached[i])
            vector_push(notes, string_format("reached the limit of %s %s",
                                             format_count(rows[i].limit).text, rows[i].what));
    }
}

/* Allocators round up and keep free memory, so only a wide gap says anything. */
static void describe_unexplained_growth(const struct ledger *ledger, string_list *notes)
{
    uint64_t growth = ledger->peak_anonymous - ledger->first_anonymous;

    if (growth >
        NOTEWORTHY_GROWTH + 2 * ledger->peak_footprint + 10 * ledger->group->sampling.interval)
        vector_push(notes, string_format(
                               "resident memory grew by %s, and traced calls explain only "
                               "%s; if another allocator is at work, name it with --allocator",
                               format_size(growth).text, format_size(ledger->peak_footprint).text));
}

struct ledger_summary ledger_summarize(const struct ledger *ledger, uint64_t time_ns)
{
    const struct accounts *accounts = &ledger->accounts;
    struct ledger_summary summary = {.dropped_events = ledger->dropped_events,
                                     .untracked_frees = ledger->untracked_frees,
                                     .rss_bytes = ledger->rss_bytes};
    uint64_t now = ledger->tables ? time_ns : ledger->end_ns;
    uint64_t last_sample_ns =
        ledger->clock.count ? (ledger->clock.count - 1) * ledger->clock.interval_ns : 0;

    summary.clock = ledger->clock;
    summary.clock.elapsed_ns =
        MAX(now > ledger->start_ns ? now - ledger->start_ns : 0, last_sample_ns);
    memcpy(summary.totals, accounts->totals, sizeof(summary.totals));
    for (uint32_t i = 0; i < accounts->sites.count; i++) {
        const struct site *site = &accounts->sites.items[i];

        if (site->figures.tally.frees || site->figures.tally.live_blocks)
            vector_push(&summary.sites,
                        (struct ledger_site){
                            site->stack, site->storage, accounts_figures(accounts, i), site->id,
                            history_age_ns(ledger, site, summary.clock.elapsed_ns), site->history});
    }
    if (ledger->history_is_gone)
        summary.clock.count = 0;
    vector_append(&summary.findings, ledger->findings.items, ledger->findings.count);
    vector_append(&summary.sizes, accounts->sizes.items, accounts->sizes.count);
    describe_limits(ledger, &summary.notes);
    describe_unexplained_growth(ledger, &summary.notes);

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
    vector_free(&summary->findings);
    vector_free(&summary->timeline);
    vector_free(&summary->sizes);
    string_list_free(&summary->notes);
}
