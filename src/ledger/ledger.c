#include "ledger/ledger.h"

#include <malloc.h>
#include <sys/param.h>

#include "ledger/annotations/annotations.h"
#include "ledger/footprint.h"
#include "ledger/heap/bad_frees.h"
#include "ledger/heap/mismatches.h"
#include "ledger/heap/objects.h"
#include "ledger/history.h"

struct ledger {
    struct journal journal;
    struct findings findings;
    struct history history;
    struct timeline timeline;
    struct footprint footprint;
    struct annotations *annotations; /* NULL while no code uses memtrace.h */

    /* These five are emptied when the process ends. */
    struct heap_blocks blocks;
    struct objects objects;
    struct mappings mappings;
    struct heap_threads threads;
    struct bad_frees bad_frees;

    bool has_ended;
    uint64_t end_ns;
};

static uint64_t live_bytes(const struct ledger *ledger, enum storage storage)
{
    return journal_tally(&ledger->journal, storage)->live_bytes;
}

static struct timeline_point present_point(const struct ledger *ledger, uint64_t time_ns)
{
    return (struct timeline_point){
        time_ns, live_bytes(ledger, STORAGE_MALLOC), live_bytes(ledger, STORAGE_MAPPED),
        ledger->journal.figures.rss_bytes, journal_objects(&ledger->journal).live_bytes};
}

__attribute__((flatten)) static void record_point(struct ledger *ledger, uint64_t time_ns)
{
    timeline_record(&ledger->timeline, present_point(ledger, time_ns));
}

static struct ledger *create_empty(struct ledger_group *group, bool seen_all, uint64_t time_ns)
{
    struct ledger *ledger = memory_zeroed(1, sizeof(*ledger));

    ledger->journal = (struct journal){.group = group, .seen_all = seen_all, .time_ns = time_ns};
    ledger->findings.journal = ledger->blocks.journal = ledger->mappings.journal = &ledger->journal;
    ledger->objects.journal = &ledger->journal;
    ledger->history = history_create(time_ns);
    ledger->bad_frees = (struct bad_frees){&ledger->blocks, &ledger->mappings, &ledger->findings};
    ledger->blocks.search_credit = FIRST_SEARCH_CREDIT;
    return ledger;
}

static struct annotations *obtain_annotations(struct ledger *ledger)
{
    if (!ledger->annotations)
        ledger->annotations =
            annotations_create(&ledger->blocks, &ledger->mappings, &ledger->findings);
    return ledger->annotations;
}

struct ledger *ledger_create(struct ledger_group *group, bool from_start, uint64_t time_ns)
{
    struct ledger *ledger = create_empty(group, from_start, time_ns);

    record_point(ledger, time_ns);
    return ledger;
}

struct ledger *ledger_fork(struct ledger *parent, uint64_t time_ns)
{
    struct ledger *child = create_empty(parent->journal.group, parent->journal.seen_all, time_ns);

    journal_inherit(&child->journal, &parent->journal, parent->mappings.last_id);
    heap_blocks_inherit(&child->blocks, &parent->blocks);
    objects_inherit(&child->objects, &parent->objects);
    mappings_inherit(&child->mappings, &parent->mappings);
    if (parent->annotations)
        annotations_inherit(obtain_annotations(child), parent->annotations);
    record_point(child, time_ns);
    return child;
}

/* The figures stay, and the tables go. */
static void end_process(struct ledger *ledger, uint64_t time_ns)
{
    if (ledger->has_ended)
        return;
    ledger->has_ended = true;
    ledger->end_ns = ledger->history.is_stopped ? ledger->end_ns : time_ns;
    heap_blocks_free(&ledger->blocks);
    objects_settle(&ledger->objects);
    mappings_free(&ledger->mappings);
    heap_threads_free(&ledger->threads);
    findings_settle(&ledger->findings);
    if (ledger->annotations)
        annotations_settle(ledger->annotations);
    journal_settle(&ledger->journal);
    history_settle(&ledger->history, &ledger->journal, ledger->end_ns);
    vector_free(&ledger->footprint.touches);
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger)
        return;
    end_process(ledger, 0);
    annotations_destroy(ledger->annotations);
    objects_free(&ledger->objects);
    findings_free(&ledger->findings);
    timeline_free(&ledger->timeline);
    footprint_free(&ledger->footprint);
    journal_free(&ledger->journal);
    free(ledger);
}

/* From here on an unknown address proves nothing, nor does one that was closed before. */
static void lose_track(struct ledger *ledger, bool dropped)
{
    ledger->journal.seen_all = false;
    ledger->blocks.doubted_id = ledger->journal.last_id;
    block_table_forget_closed(&ledger->blocks.table);
    /* Blocks that were not seen may lie there, so a scan must take that memory for a root. */
    range_table_free(&ledger->mappings.allocators);
    if (ledger->annotations)
        annotations_lose_track(ledger->annotations, dropped);
}

static struct heap_thread *thread_of(struct ledger *ledger, const struct event *event)
{
    return heap_threads_obtain(&ledger->threads, &ledger->journal, event->tid);
}

/* Fills in the labels that the event's thread gives a new block. NULL if there can be none. */
static inline const struct labels *context_of(const struct ledger *ledger,
                                              const struct event *event, struct labels *labels)
{
    if (!ledger->annotations)
        return NULL;
    *labels = (struct labels){{[LABEL_SCOPE] = annotations_scope(ledger->annotations, event->tid)}};
    return labels;
}

static void judge_bad_free(struct ledger *ledger, const struct event *event)
{
    bad_frees_judge(
        &ledger->bad_frees, event,
        ledger->annotations ? annotations_pool_block(ledger->annotations, event->address) : NULL);
}

static inline void free_block(struct ledger *ledger, const struct event *event,
                              struct heap_changes *changes)
{
    if (heap_blocks_close(&ledger->blocks, event, changes)) {
        heap_threads_note_closed(&ledger->threads, event->address);
        mismatches_check(&ledger->blocks, &ledger->findings, event, &changes->items[0].block);
    } else if (event->address != ledger->objects.last_untracked) {
        judge_bad_free(ledger, event);
    } else {
        ledger->objects.last_untracked = 0;
    }
}

static void free_object(struct ledger *ledger, const struct event *event)
{
    struct journal *journal = &ledger->journal;
    struct any_block block;

    if (!objects_remove(&ledger->objects, event) && !journal->seen_all &&
        !journal_is_sampled(journal) &&
        !heap_blocks_find(&ledger->blocks, event->address, &block)) {
        journal->figures.untracked_frees++;
        ledger->objects.last_untracked = event->address;
    }
}

static void end_thread(struct ledger *ledger, uint32_t tid)
{
    heap_threads_remove(&ledger->threads, &ledger->journal, tid);
    if (ledger->annotations)
        annotations_end_thread(ledger->annotations, tid);
}

/* For the events that change neither the live nor the resident bytes of the heap and the mappings.
 */
static void take_note(struct ledger *ledger, const struct event *event)
{
    switch (event->kind) {
    case EVENT_INTERVAL_WIDENED:
        journal_widen(&ledger->journal, event->size);
        break;
    case EVENT_TOUCHED:
        if (!event->internal && !range_table_find(&ledger->mappings.allocators, event->address))
            footprint_note_touch(&ledger->footprint, event);
        break;
    case EVENT_OBJECT_MADE:
        objects_add(&ledger->objects, event);
        break;
    case EVENT_OBJECT_FREED:
        free_object(ledger, event);
        break;
    case EVENT_ANNOTATIONS_FOUND:
        obtain_annotations(ledger);
        break;
    case EVENT_ANNOTATED:
    case EVENT_BATCHED:
    case EVENT_BATCH_CUT:
    case EVENT_REQUESTS_MISSED:
        annotations_apply(obtain_annotations(ledger), event);
        break;
    case EVENT_FORKED:
        if (ledger->annotations)
            annotations_keep_thread(ledger->annotations, (uint32_t)event->address, event->tid);
        break;
    case EVENT_THREAD_ENDED:
        end_thread(ledger, event->tid);
        break;
    case EVENT_DROPPED:
        ledger->journal.figures.dropped_events += event->size;
        ledger->journal.gaps++;
        lose_track(ledger, true);
        break;
    case EVENT_UNSEEN:
        lose_track(ledger, false);
        break;
    case EVENT_UNSEEN_RETURN:
        block_table_forget_closed(&ledger->blocks.table);
        break;
    case EVENT_PROCESS_ENDED:
        end_process(ledger, event->time_ns);
        break;
    default:
        break;
    }
}

/* Returns whether the event is one that can change the live or the resident bytes. */
static bool dispatch(struct ledger *ledger, const struct event *event, struct heap_changes *changes)
{
    struct heap_blocks *blocks = &ledger->blocks;
    struct labels labels;

    switch (event->kind) {
    case EVENT_ALLOCATED:
        if (!heap_blocks_allocate(blocks, thread_of(ledger, event), event,
                                  context_of(ledger, event, &labels), changes))
            lose_track(ledger, false);
        return true;
    case EVENT_FREED:
        free_block(ledger, event, changes);
        return true;
    case EVENT_REALLOC_BEGUN:
        if (heap_blocks_begin_realloc(blocks, thread_of(ledger, event), event, changes))
            mismatches_check(blocks, &ledger->findings, event, &changes->items[0].block);
        else
            judge_bad_free(ledger, event);
        return true;
    case EVENT_REALLOC_ENDED:
        if (!heap_blocks_end_realloc(blocks, thread_of(ledger, event), event,
                                     context_of(ledger, event, &labels), changes))
            lose_track(ledger, false);
        return true;
    case EVENT_MAPPED:
        mappings_map(&ledger->mappings, event, changes);
        return true;
    case EVENT_UNMAPPED:
        mappings_unmap(&ledger->mappings, event, changes);
        return true;
    case EVENT_DETACHED:
        mappings_detach(&ledger->mappings, event);
        return true;
    case EVENT_BREAK_MOVED:
        mappings_move_break(&ledger->mappings, event);
        return true;
    case EVENT_REMAP_BEGUN:
        mappings_begin_remap(&ledger->mappings, thread_of(ledger, event), event);
        return true;
    case EVENT_REMAP_ENDED:
        mappings_end_remap(&ledger->mappings, thread_of(ledger, event), event, changes);
        return true;
    case EVENT_RESIDENT:
        if (ledger->history.is_stopped)
            return false;
        ledger->journal.figures.rss_bytes = event->size;
        if (event->resident)
            footprint_note_resident(&ledger->footprint, &ledger->journal, event);
        return true;
    default:
        take_note(ledger, event);
        return false;
    }
}

void ledger_apply(struct ledger *ledger, const struct event *event)
{
    struct journal *journal = &ledger->journal;
    struct heap_changes changes;

    if (event->time_ns >= ledger->history.next_sample_ns)
        history_advance(&ledger->history, journal, event->time_ns);
    journal->event = event;
    journal->time_ns = event->time_ns ?: journal->time_ns;
    changes.count = 0;
    if (dispatch(ledger, event, &changes)) {
        if (ledger->annotations)
            annotations_follow(ledger->annotations, &changes);
        ledger->blocks.search_credit += SEARCH_CREDIT_PER_EVENT;
        footprint_note_traced(&ledger->footprint, journal);
        record_point(ledger, event->time_ns);
    }
    journal->event = NULL;
}

void ledger_stop_clock(struct ledger *ledger, uint64_t time_ns)
{
    if (ledger->has_ended || ledger->history.is_stopped)
        return;
    ledger->end_ns = MAX(time_ns, ledger->journal.time_ns);
    history_stop(&ledger->history, &ledger->journal, ledger->end_ns);
}

void ledger_observe(struct ledger *ledger, struct observer observer)
{
    ledger->journal.observer = observer;
}

/* A block that has escaped its scope was reported as a leak then. */
void ledger_tell_lost(struct ledger *ledger, uint64_t address)
{
    struct any_block block;

    if (!heap_blocks_find(&ledger->blocks, address, &block) ||
        (ledger->annotations && annotations_has_escaped(ledger->annotations, &block)))
        return;
    journal_tell(&ledger->journal,
                 (struct occurrence){OCCURRENCE_LEAK,
                                     .stack = journal_site(&ledger->journal, block.site)->stack,
                                     .detail = "lost"},
                 &block);
}

any_block_list ledger_choose_specimens(struct ledger *ledger, uint32_t *cursor, size_t limit)
{
    return objects_choose_specimens(&ledger->objects, cursor, limit);
}

void ledger_note_type(struct ledger *ledger, const struct any_block *block, const char *type)
{
    objects_note_type(&ledger->objects, block, type);
}

bool ledger_prefetch(const struct ledger *ledger, uint64_t address)
{
    enum {
        CACHED_BLOCKS = 8192
    };

    if (ledger->blocks.live_count + ledger->blocks.table.closed_count < CACHED_BLOCKS)
        return false;
    block_table_prefetch(&ledger->blocks.table, address);
    return true;
}

struct ledger_summary ledger_summarize(const struct ledger *ledger, uint64_t time_ns)
{
    uint64_t now_ns = ledger->has_ended || ledger->history.is_stopped ? ledger->end_ns : time_ns;
    struct ledger_summary summary = summary_create(&ledger->journal, &ledger->history, now_ns);
    const timeline_points *points = &ledger->timeline.points;

    VECTOR_FOR_EACH(site, &summary.sites)
        site->labels.of[LABEL_TYPE] =
            site->labels.of[LABEL_TYPE] ?: objects_commonest_type(&ledger->objects, site->id);
    vector_append(&summary.findings, ledger->findings.list.items, ledger->findings.list.count);
    if (ledger->annotations)
        annotations_summarize(ledger->annotations, &summary.scopes, &summary.adaptations,
                              &summary.notes);
    footprint_describe(&ledger->footprint, &ledger->journal.group->sampling, &summary.notes);
    summary.course = footprint_course(&ledger->footprint, &ledger->journal);

    /* The last point is the present, whether or not it is the highest of its interval. */
    vector_append(&summary.timeline, points->items, points->count);
    vector_push(&summary.timeline,
                present_point(ledger, MAX(now_ns, vector_last(points)->time_ns + 1)));
    return summary;
}

struct ledger_contents ledger_list_contents(struct ledger *ledger, bool consume, bool with_pools)
{
    struct ledger_contents contents = ledger_list_beyond_heap(ledger);

    contents_add_blocks(&contents, &ledger->blocks, &ledger->mappings, ledger->annotations,
                        consume);
    if (with_pools)
        objects_list(&ledger->objects, &contents.pool_blocks);
    if (with_pools && ledger->annotations)
        annotations_list_pool_blocks(ledger->annotations, &contents.pool_blocks);
    if (consume) {
        ledger->journal.seen_all = false;
        malloc_trim(0);
    }
    return contents;
}

struct ledger_contents ledger_list_beyond_heap(const struct ledger *ledger)
{
    struct ledger_contents contents = contents_list_mappings(&ledger->mappings);

    vector_append(&contents.touches, ledger->footprint.touches.items,
                  ledger->footprint.touches.count);
    return contents;
}

struct heap_state ledger_heap_state(const struct ledger *ledger)
{
    const struct tally *tally = journal_tally(&ledger->journal, STORAGE_MALLOC);

    return (struct heap_state){.blocks = ledger->blocks.live_count,
                               .allocations = tally->allocations,
                               .changes = tally->allocations + tally->frees + ledger->journal.gaps,
                               .resident_bytes = ledger->journal.figures.rss_bytes,
                               .grows_unseen = ledger->footprint.grows_unseen,
                               .is_resizing = heap_threads_are_in_realloc(&ledger->threads)};
}
