/* Origins and types, and the log of copies from one origin to another. */
#include "ledger/annotations.h"

void tags_index(struct ledger *ledger, const struct any_block *block)
{
    if (ledger_labels(ledger, block->site).of[LABEL_ORIGIN])
        range_table_put(&ledger->annotations->tagged[layer_of(ledger, block)], range_of(block));
}

void tags_forget(struct ledger *ledger, const struct any_block *block)
{
    if (ledger_labels(ledger, block->site).of[LABEL_ORIGIN])
        range_table_take(&ledger->annotations->tagged[layer_of(ledger, block)], range_of(block));
}

/* Labels are part of a site, so a tag moves its block to another. */
static void move_to_tagged_site(struct ledger *ledger, const struct event *event,
                                struct any_block *block, struct weight weight, bool is_inherited)
{
    struct labels labels = ledger_labels(ledger, block->site);
    const char *scope = labels.of[LABEL_SCOPE];
    const struct site *site = ledger_site(ledger, block->site);

    for (size_t i = 0; i < ANNOTATION_TEXTS; i++)
        labels.of[LABEL_ORIGIN + i] =
            annotations_tag(ledger, event->annotation->texts[i]) ?: labels.of[LABEL_ORIGIN + i];

    uint32_t tagged = ledger_site_for(ledger, site->stack, site->storage, &labels);

    /* Past the limit of sites, it is better off where it is. */
    if (ledger_labels(ledger, tagged).of[LABEL_SCOPE] != scope ||
        !ledger_site(ledger, tagged)->stack.value)
        return;
    if (!is_inherited && ledger_site(ledger, tagged)->storage != STORAGE_MAPPED &&
        block->id > ledger->annotations->last_tick_id) {
        ticks_count_for(ledger, block->site)->allocations -= weight.blocks;
        ticks_count_for(ledger, tagged)->allocations += weight.blocks;
    }
    accounts_transfer(&ledger->accounts, block, tagged, weight, is_inherited);
    block->site = tagged;
}

static bool tag_mapping(struct ledger *ledger, const struct event *event, uint64_t address)
{
    struct range_table *ranges = &ledger->tables->ranges;
    const struct mapping *mapping = range_table_find(ranges, address);

    /* It is whole if one piece has both its first byte and its last. */
    if (!mapping || mapping->address != address ||
        range_table_find(ranges, address + mapping->size - 1) != mapping)
        return false;

    struct any_block block = {mapping->id, address, mapping->size, mapping->site};

    move_to_tagged_site(ledger, event, &block, (struct weight){.blocks = 1, .bytes = block.size},
                        block.id <= ledger->inherited_mapping_id);
    range_table_set_site(ranges, address, block.site);
    return true;
}

void tags_apply(struct ledger *ledger, const struct event *event)
{
    uint64_t address = event->annotation->arguments[0];
    const struct pool_block *pooled = pool_table_find(&ledger->annotations->pools, address);
    struct any_block block = pooled ? pooled->block : (struct any_block){0};

    if (!pooled && !heap_find(ledger, address, &block)) {
        if (address && !tag_mapping(ledger, event, address))
            ledger->misuses[MISUSE_UNKNOWN_BLOCK] += ledger_knows_every_block(ledger);
        return;
    }
    move_to_tagged_site(ledger, event, &block, ledger_weigh(ledger, &block),
                        block.id <= ledger->inherited_id);
    if (pooled)
        pool_table_set_site(&ledger->annotations->pools, pooled, block.site);
    else
        block_table_change(&ledger->tables->blocks, address)->site = block.site;
    scopes_update(ledger, &block);
    tags_index(ledger, &block);
    ledger_tell(ledger,
                (struct occurrence){OCCURRENCE_ALLOC, .is_tagging = true,
                                    .stack = ledger_site(ledger, block.site)->stack},
                &block);
}

/* The innermost block with an origin that holds the address, or else one that starts there. */
static bool find_block(struct ledger *ledger, uint64_t address, struct any_block *block)
{
    const struct pool_block *pooled = pool_table_find(&ledger->annotations->pools, address);
    const struct mapping *range = NULL;

    for (size_t layer = 0; layer < LAYER_COUNT && !range; layer++)
        range = range_table_find(&ledger->annotations->tagged[layer], address);
    if (range)
        *block = (struct any_block){range->id, range->address, range->size, range->site};
    else if (pooled)
        *block = pooled->block;
    else if ((range = range_table_find(&ledger->tables->ranges, address)))
        *block = (struct any_block){0, range->address, range->size, range->site};
    return range || pooled || heap_find(ledger, address, block);
}

static const char *origin_at(struct ledger *ledger, uint64_t address)
{
    struct any_block block;

    return find_block(ledger, address, &block) ? ledger_labels(ledger, block.site).of[LABEL_ORIGIN]
                                               : NULL;
}

static void log_adaptation(struct ledger *ledger, const struct ledger_adaptation *made)
{
    struct interner *keys = &ledger->annotations->adaptation_keys;
    const struct adaptation_figures *figures = &made->figures;
    const uintptr_t key[] = {made->stack.value, (uintptr_t)figures->what, (uintptr_t)figures->from,
                             (uintptr_t)figures->to};
    uint32_t index = interner_find(keys, key, sizeof(key));

    if (index != INTERNER_ABSENT) {
        ledger->adaptations.items[index].figures.count++;
        ledger->adaptations.items[index].figures.bytes += figures->bytes;
    } else if (ledger->adaptations.count < ledger->group->limits.adaptations) {
        interner_add(keys, key, sizeof(key));
        vector_push(&ledger->adaptations, *made);
    } else {
        ledger->reached[LIMIT_ADAPTATIONS] = true;
    }
}

void tags_adapt(struct ledger *ledger, const struct event *event)
{
    const uint64_t *arguments = event->annotation->arguments;
    struct ledger_adaptation made = {{annotations_tag(ledger, event->annotation->texts[0]),
                                      origin_at(ledger, arguments[0]),
                                      origin_at(ledger, arguments[1]), 1, arguments[2]},
                                     event->stack};
    struct any_block source;

    if (arguments[2] > MAX_BLOCK_BYTES) {
        ledger->misuses[MISUSE_IMPOSSIBLE_BLOCK]++;
        return;
    }
    log_adaptation(ledger, &made);
    ledger_tell(ledger,
                (struct occurrence){OCCURRENCE_ADAPT, .stack = event->stack,
                                    .address = arguments[0], .size = arguments[2],
                                    .detail = made.figures.what, .to_origin = made.figures.to},
                find_block(ledger, arguments[0], &source) ? &source : NULL);
}
