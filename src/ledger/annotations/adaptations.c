#include "ledger/annotations/adaptations.h"

#include "ledger/annotations/tags.h"
#include "ledger/annotations/texts.h"

static const char *origin_at(const struct adaptations *adaptations, uint64_t address)
{
    struct any_block block;

    return tags_find_block(adaptations->tags, address, &block)
               ? journal_labels(adaptations->journal, block.site).of[LABEL_ORIGIN]
               : NULL;
}

static void log_adaptation(struct adaptations *adaptations, const struct ledger_adaptation *made)
{
    struct interner *keys = &adaptations->keys;
    const struct adaptation_figures *figures = &made->figures;
    const uintptr_t key[] = {made->stack.value, (uintptr_t)figures->what, (uintptr_t)figures->from,
                             (uintptr_t)figures->to};
    uint32_t index = interner_find(keys, key, sizeof(key));

    if (index != INTERNER_ABSENT) {
        adaptations->list.items[index].figures.count++;
        adaptations->list.items[index].figures.bytes += figures->bytes;
    } else if (adaptations->list.count < adaptations->journal->group->limits.adaptations) {
        interner_add(keys, key, sizeof(key));
        vector_push(&adaptations->list, *made);
    } else {
        adaptations->journal->reached[LIMIT_ADAPTATIONS] = true;
    }
}

void adaptations_apply(struct adaptations *adaptations, const struct event *event)
{
    const uint64_t *arguments = event->annotation->arguments;
    const char *what =
        texts_store_tag(adaptations->journal, adaptations->misuses, event->annotation->texts[0]);
    struct ledger_adaptation made = {{what, origin_at(adaptations, arguments[0]),
                                      origin_at(adaptations, arguments[1]), 1, arguments[2]},
                                     event->stack};
    struct any_block source;

    if (arguments[2] > MAX_BLOCK_BYTES) {
        adaptations->misuses->counts[MISUSE_IMPOSSIBLE_BLOCK]++;
        return;
    }
    log_adaptation(adaptations, &made);
    journal_tell(adaptations->journal,
                 (struct occurrence){OCCURRENCE_ADAPT, .stack = event->stack,
                                     .address = arguments[0], .size = arguments[2],
                                     .detail = made.figures.what, .to_origin = made.figures.to},
                 tags_find_block(adaptations->tags, arguments[0], &source) ? &source : NULL);
}

void adaptations_settle(struct adaptations *adaptations)
{
    interner_free(&adaptations->keys);
}

void adaptations_free(struct adaptations *adaptations)
{
    interner_free(&adaptations->keys);
    vector_free(&adaptations->list);
}
