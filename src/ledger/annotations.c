/* Hands out the calls of memtrace.h, and keeps their tables in step with the blocks. */
#include "ledger/annotations.h"

struct annotated_thread *annotations_thread(struct ledger *ledger, uint32_t tid)
{
    if (word_map_count(&ledger->annotations->threads) > ledger->group->limits.threads) {
        ledger->reached[LIMIT_THREADS] = true;
        word_map_free(&ledger->annotations->threads);
    }
    return word_map_obtain(&ledger->annotations->threads, (uint64_t)tid + 1);
}

static const char *store_text(struct ledger *ledger, struct annotation_text text,
                              enum label_family family)
{
    const struct ledger_limits *limits = &ledger->group->limits;
    AUTO_FREE char *cut = text.state == TEXT_CUT
                              ? string_format("%.*s...", ANNOTATION_TEXT_SIZE - 1, text.bytes)
                              : NULL;
    const char *stored = label_store_text(&ledger->group->labels, family, cut ?: text.bytes,
                                          family == FAMILY_TAGS ? limits->tags : limits->names);

    ledger->misuses[MISUSE_LONG_TEXT] += cut != NULL;
    ledger->reached[family == FAMILY_TAGS ? LIMIT_TAGS : LIMIT_NAMES] |= !stored;
    return stored;
}

const char *annotations_name(struct ledger *ledger, struct annotation_text text)
{
    if (text.state == TEXT_WHOLE || text.state == TEXT_CUT)
        return store_text(ledger, text, FAMILY_NAMES);
    ledger->misuses[text.state == TEXT_NULL ? MISUSE_NULL_NAME : MISUSE_UNREADABLE_TEXT]++;
    return NULL;
}

const char *annotations_tag(struct ledger *ledger, struct annotation_text text)
{
    static const char past_limit[] = "[past the limit]";

    ledger->misuses[MISUSE_UNREADABLE_TEXT] += text.state == TEXT_UNREADABLE;
    if (text.state == TEXT_NULL || text.state == TEXT_UNREADABLE)
        return NULL;
    return store_text(ledger, text, FAMILY_TAGS) ?: past_limit;
}

void annotations_begin(struct ledger *ledger)
{
    ledger->annotations = ledger->annotations ?: memory_zeroed(1, sizeof(*ledger->annotations));
}

static void apply_call(struct ledger *ledger, const struct event *event)
{
    switch (event->annotation->call) {
    case ANNOTATE_SCOPE_ENTER:
        scopes_enter(ledger, event);
        break;
    case ANNOTATE_SCOPE_LEAVE:
        scopes_leave(ledger, event);
        break;
    case ANNOTATE_SCOPE_CLOSE:
        scopes_close(ledger, event);
        break;
    case ANNOTATE_TAG:
        tags_apply(ledger, event);
        break;
    case ANNOTATE_ALLOC ... ANNOTATE_CANCEL:
        pools_apply(ledger, event);
        break;
    case ANNOTATE_USE:
        closed_judge_use(ledger, event);
        break;
    case ANNOTATE_ADAPT:
        tags_adapt(ledger, event);
        break;
    case ANNOTATE_FRAME:
        ticks_end(ledger);
        break;
    default:
        ledger->misuses[MISUSE_UNKNOWN_CALL]++;
    }
}

void annotations_apply(struct ledger *ledger, const struct event *event)
{
    annotations_begin(ledger);
    if (event->kind == EVENT_ANNOTATED)
        apply_call(ledger, event);
    else if (event->kind == EVENT_BATCHED)
        pools_add_batched(ledger, event);
    else
        pools_refuse(ledger, MISUSE_UNREADABLE_BATCH);
}

void annotations_note_birth(struct ledger *ledger, const struct any_block *block)
{
    ticks_count_for(ledger, block->site)->allocations += ledger_weigh(ledger, block).blocks;
    closed_clear(ledger->annotations, layer_of(ledger, block), block->address, block->size ?: 1);
    scopes_add(ledger, block);
    tags_index(ledger, block);
}

void annotations_note_end(struct ledger *ledger, const struct any_block *block,
                          struct stack_id stack, bool cancelled)
{
    ticks_count_for(ledger, block->site)->frees +=
        cancelled ? 0 : ledger_weigh(ledger, block).blocks;
    scopes_subtract(ledger, block, cancelled);
    tags_forget(ledger, block);
    if (stack.value && ledger->event->kind != EVENT_REALLOC_ENDED)
        closed_add(ledger, block, stack);
}

/* By its return, another thread may have been given a part of the old block. */
void annotations_note_realloc(struct ledger *ledger, uint64_t address, struct stack_id stack)
{
    struct any_block block;

    if (stack.value && heap_find(ledger, address, &block))
        closed_add(ledger, &block, stack);
}

void annotations_note_reuse(struct ledger *ledger, uint64_t address, uint64_t size)
{
    closed_clear(ledger->annotations, LAYER_HEAP, address, size);
}

void annotations_end_thread(struct ledger *ledger, uint32_t tid)
{
    struct annotated_thread *thread = annotations_thread(ledger, tid);

    ledger->misuses[MISUSE_OPEN_SCOPE] += thread->depth > 0;
    word_map_remove(&ledger->annotations->threads, thread);
}

void annotations_keep_thread(struct ledger *ledger, uint32_t parent_tid, uint32_t tid)
{
    struct annotated_thread kept = *annotations_thread(ledger, parent_tid);

    word_map_free(&ledger->annotations->threads);
    kept.key = (uint64_t)tid + 1;
    *annotations_thread(ledger, tid) = kept;
}

void annotations_lose_track(struct ledger *ledger, bool dropped)
{
    struct annotations *annotations = ledger->annotations;

    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        range_table_free(&annotations->closed[layer]);
    annotations->last_excused_id = ledger->last_id;
    if (dropped)
        word_map_free(&annotations->threads);
}

struct annotations *annotations_copy(struct annotations *annotations)
{
    struct annotations *copy = memory_zeroed(1, sizeof(*copy));

    copy->threads = word_map_copy(&annotations->threads);
    pool_table_copy(&copy->pools, &annotations->pools);
    copy->pool_bytes = annotations->pool_bytes;
    copy->pools_incomplete = annotations->pools_incomplete;
    copy->last_closing = annotations->last_closing;
    scopes_copy(copy, annotations);
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        range_table_copy(&copy->closed[layer], &annotations->closed[layer]);
        range_table_copy(&copy->tagged[layer], &annotations->tagged[layer]);
    }
    return copy;
}

void annotations_destroy(struct annotations *annotations)
{
    if (!annotations)
        return;
    word_map_free(&annotations->threads);
    pool_table_free(&annotations->pools);
    scopes_free(annotations);
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        range_table_free(&annotations->closed[layer]);
        range_table_free(&annotations->tagged[layer]);
    }
    interner_free(&annotations->adaptation_keys);
    vector_free(&annotations->tick_counts);
    free(annotations);
}
