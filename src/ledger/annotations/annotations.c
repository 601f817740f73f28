#include "ledger/annotations/annotations.h"

#include "ledger/annotations/client_pools.h"
#include "ledger/annotations/tags.h"
#include "ledger/annotations/texts.h"

struct annotations {
    struct journal *journal;
    struct findings *findings;
    struct misuses misuses;
    struct annotated_threads threads;
    struct indexes indexes;
    struct pools pools;
    struct client_pools client_pools;
    struct tags tags;
    struct adaptations adaptations;
    bool has_ignoring_threads; /* or has had some */
};

struct annotations *annotations_create(struct heap_blocks *blocks, struct mappings *mappings,
                                       struct findings *findings)
{
    struct annotations *annotations = memory_zeroed(1, sizeof(*annotations));
    struct journal *journal = blocks->journal;
    struct misuses *misuses = &annotations->misuses;
    struct indexes *indexes = &annotations->indexes;

    annotations->journal = journal;
    annotations->findings = findings;
    annotations->threads = (struct annotated_threads){.journal = journal, .misuses = misuses};
    annotations->indexes = indexes_create(journal);
    annotations->pools = (struct pools){.journal = journal,
                                        .heap = blocks,
                                        .findings = findings,
                                        .misuses = misuses,
                                        .indexes = indexes};
    annotations->client_pools.pools = &annotations->pools;
    annotations->tags = (struct tags){.journal = journal,
                                      .heap = blocks,
                                      .mappings = mappings,
                                      .pools = &annotations->pools.table,
                                      .misuses = misuses,
                                      .indexes = indexes};
    annotations->adaptations =
        (struct adaptations){.journal = journal, .misuses = misuses, .tags = &annotations->tags};
    return annotations;
}

void annotations_inherit(struct annotations *child, struct annotations *parent)
{
    annotated_threads_inherit(&child->threads, &parent->threads);
    indexes_inherit(&child->indexes, &parent->indexes);
    pools_inherit(&child->pools, &parent->pools);
    client_pools_inherit(&child->client_pools, &parent->client_pools);
    child->has_ignoring_threads = parent->has_ignoring_threads;
}

void annotations_settle(struct annotations *annotations)
{
    annotated_threads_forget(&annotations->threads);
    indexes_settle(&annotations->indexes);
    client_pools_free(&annotations->client_pools);
    pools_free(&annotations->pools);
    adaptations_settle(&annotations->adaptations);
}

void annotations_destroy(struct annotations *annotations)
{
    if (!annotations)
        return;
    annotated_threads_forget(&annotations->threads);
    indexes_free(&annotations->indexes);
    client_pools_free(&annotations->client_pools);
    pools_free(&annotations->pools);
    adaptations_free(&annotations->adaptations);
    free(annotations);
}

/* The name of the scope or pool that a call is about. */
static const char *name_in(struct annotations *annotations, const struct event *event)
{
    return texts_store_name(annotations->journal, &annotations->misuses,
                            event->annotation->texts[0]);
}

/* A scope without a usable name is entered all the same, so that its leave has a partner. */
static void enter_scope(struct annotations *annotations, const struct event *event)
{
    const char *name = name_in(annotations, event);

    annotated_threads_enter(&annotations->threads, event->tid, name);
    if (name)
        scopes_declare(&annotations->indexes.scopes, name);
}

static void close_scope(struct annotations *annotations, const struct event *event)
{
    if (!scopes_close(&annotations->indexes.scopes, name_in(annotations, event), event->stack,
                      annotations->findings))
        annotations->misuses.counts[MISUSE_UNKNOWN_SCOPE] += annotations->journal->seen_all;
}

static void begin_pool_allocation(struct annotations *annotations, const struct event *event)
{
    const char *pool = name_in(annotations, event);

    pools_begin_allocation(&annotations->pools,
                           annotated_threads_obtain(&annotations->threads, event->tid), pool,
                           event);
}

static const char *client_pool_name(struct annotations *annotations)
{
    return texts_store_name(annotations->journal, &annotations->misuses,
                            (struct annotation_text){TEXT_WHOLE, CLIENT_POOL_NAME});
}

static void ignore(struct annotations *annotations, uint64_t address)
{
    ignored_add_at(&annotations->indexes.ignored, &annotations->pools.table, annotations->tags.heap,
                   address);
}

static void tag(struct annotations *annotations, const struct event *event)
{
    const struct annotation *call = event->annotation;

    if (call->texts[0].state == TEXT_NULL && call->texts[1].state == TEXT_WHOLE &&
        strcmp(call->texts[1].bytes, ANNOTATION_IGNORED_TYPE) == 0)
        ignore(annotations, call->arguments[0]);
    else
        tags_apply(&annotations->tags, event);
}

static void change_ignoring(struct annotations *annotations, const struct event *event)
{
    struct annotated_thread *thread = annotated_threads_obtain(&annotations->threads, event->tid);

    if (event->annotation->call == ANNOTATE_IGNORING_BEGUN)
        thread->ignoring_depth++;
    else if (thread->ignoring_depth)
        thread->ignoring_depth--;
    annotations->has_ignoring_threads = true;
}

static void apply_call(struct annotations *annotations, const struct event *event)
{
    switch (event->annotation->call) {
    case ANNOTATE_SCOPE_ENTER:
        enter_scope(annotations, event);
        break;
    case ANNOTATE_SCOPE_LEAVE:
        annotated_threads_leave(&annotations->threads, event->tid);
        break;
    case ANNOTATE_SCOPE_CLOSE:
        close_scope(annotations, event);
        break;
    case ANNOTATE_TAG:
        tag(annotations, event);
        break;
    case ANNOTATE_CLIENT_REQUEST:
        client_pools_apply(&annotations->client_pools,
                           annotated_threads_obtain(&annotations->threads, event->tid),
                           client_pool_name(annotations), event);
        break;
    case ANNOTATE_IGNORE:
        ignore(annotations, event->address);
        break;
    case ANNOTATE_IGNORING_BEGUN:
    case ANNOTATE_IGNORING_ENDED:
        change_ignoring(annotations, event);
        break;
    case ANNOTATE_ALLOC:
    case ANNOTATE_ALLOC_MANY:
        begin_pool_allocation(annotations, event);
        break;
    case ANNOTATE_FREE:
    case ANNOTATE_FREE_ALL:
    case ANNOTATE_MOVE:
    case ANNOTATE_CANCEL:
        pools_change(&annotations->pools, name_in(annotations, event), event);
        break;
    case ANNOTATE_USE:
        closed_judge_use(&annotations->indexes.closed, &annotations->pools.table, event,
                         annotations->findings);
        break;
    case ANNOTATE_ADAPT:
        adaptations_apply(&annotations->adaptations, event);
        break;
    case ANNOTATE_FRAME:
        ticks_end(&annotations->indexes.ticks);
        break;
    default:
        annotations->misuses.counts[MISUSE_UNKNOWN_CALL]++;
    }
}

void annotations_apply(struct annotations *annotations, const struct event *event)
{
    if (event->kind == EVENT_ANNOTATED)
        apply_call(annotations, event);
    else if (event->kind == EVENT_REQUESTS_MISSED)
        client_pools_give_up(&annotations->client_pools, client_pool_name(annotations));
    else if (event->kind == EVENT_BATCHED)
        pools_add(&annotations->pools, annotated_threads_obtain(&annotations->threads, event->tid),
                  event->address, event->size);
    else
        pools_refuse(&annotations->pools, MISUSE_UNREADABLE_BATCH);
}

static bool is_ignoring(const struct annotations *annotations)
{
    const struct annotated_thread *thread =
        annotations->has_ignoring_threads
            ? annotated_threads_find(&annotations->threads, annotations->journal->event->tid)
            : NULL;

    return thread && thread->ignoring_depth;
}

void annotations_follow(struct annotations *annotations, const struct heap_changes *changes)
{
    struct indexes *indexes = &annotations->indexes;

    for (size_t i = 0; i < changes->count; i++) {
        const struct heap_change *change = &changes->items[i];
        const struct any_block *block = &change->block;

        switch (change->kind) {
        case HEAP_BLOCK_BEGAN:
            indexes_add(indexes, block);
            if (is_ignoring(annotations))
                ignored_add(&indexes->ignored, block);
            break;
        case HEAP_BLOCK_ENDED:
            indexes_remove(indexes, block, change->closed_at, false);
            break;
        case HEAP_BLOCK_RESIZING:
            closed_add(&indexes->closed, block, change->closed_at);
            break;
        case HEAP_RANGE_REUSED:
            closed_clear(&indexes->closed, LAYER_HEAP, block->address, block->size);
            break;
        }
    }
}

void annotations_end_thread(struct annotations *annotations, uint32_t tid)
{
    annotated_threads_end(&annotations->threads, tid);
}

void annotations_keep_thread(struct annotations *annotations, uint32_t parent_tid, uint32_t tid)
{
    annotated_threads_keep_one(&annotations->threads, parent_tid, tid);
}

void annotations_lose_track(struct annotations *annotations, bool dropped)
{
    closed_forget_all(&annotations->indexes.closed);
    scopes_excuse_live_blocks(&annotations->indexes.scopes);
    if (dropped)
        annotated_threads_forget(&annotations->threads);
}

const char *annotations_scope(const struct annotations *annotations, uint32_t tid)
{
    const struct annotated_thread *thread = annotated_threads_find(&annotations->threads, tid);

    return thread ? annotated_thread_scope(thread) : NULL;
}

const struct any_block *annotations_pool_block(const struct annotations *annotations,
                                               uint64_t address)
{
    const struct pool_block *found = pool_table_find(&annotations->pools.table, address);

    return found ? &found->block : NULL;
}

bool annotations_has_escaped(const struct annotations *annotations, const struct any_block *block)
{
    return scopes_has_escaped(&annotations->indexes.scopes, block);
}

bool annotations_is_ignored(const struct annotations *annotations, uint64_t block_id)
{
    return ignored_has(&annotations->indexes.ignored, block_id);
}

bool annotations_know_pools(const struct annotations *annotations)
{
    return !annotations->pools.is_incomplete;
}

void annotations_list_pool_blocks(const struct annotations *annotations, any_block_list *blocks)
{
    pools_list_blocks(&annotations->pools, blocks);
}

void annotations_summarize(const struct annotations *annotations, named_totals_list *scopes,
                           ledger_adaptation_list *adaptations, string_list *notes)
{
    const named_totals_list *totals = &annotations->indexes.scopes.totals;
    const ledger_adaptation_list *logged = &annotations->adaptations.list;

    vector_append(scopes, totals->items, totals->count);
    vector_append(adaptations, logged->items, logged->count);
    misuses_describe(&annotations->misuses, notes);
}
