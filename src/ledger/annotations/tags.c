#include "ledger/annotations/tags.h"

#include "ledger/annotations/texts.h"

/* Labels are part of a site, so a tag moves its block to another. */
static void move_to_tagged_site(const struct tags *tags, const struct event *event,
                                struct any_block *block, struct weight weight, bool is_inherited)
{
    struct labels labels = journal_labels(tags->journal, block->site);
    const char *scope = labels.of[LABEL_SCOPE];
    const struct site *site = journal_site(tags->journal, block->site);

    for (size_t i = 0; i < ANNOTATION_TEXTS; i++)
        labels.of[LABEL_ORIGIN + i] =
            texts_store_tag(tags->journal, tags->misuses, event->annotation->texts[i])
                ?: labels.of[LABEL_ORIGIN + i];

    union heap_call call = site->call;
    uint32_t tagged = journal_site_for(tags->journal, site->stack, site->storage, &labels);

    /* Past the limit of sites, the block would lose its stack or its scope, so it stays. */
    if (journal_labels(tags->journal, tagged).of[LABEL_SCOPE] != scope ||
        !journal_site(tags->journal, tagged)->stack.value)
        return;
    if (!is_inherited && !storage_is_mapping(journal_site(tags->journal, tagged)->storage))
        ticks_transfer(&tags->indexes->ticks, block, tagged, weight);
    accounts_transfer(&tags->journal->accounts, block, tagged, weight, is_inherited);
    accounts_change_site(&tags->journal->accounts, tagged);
    accounts_note_call(&tags->journal->accounts, tagged, call);
    block->site = tagged;
}

static bool tag_mapping(const struct tags *tags, const struct event *event, uint64_t address)
{
    struct range_table *ranges = &tags->mappings->own;
    const struct mapping *mapping = range_table_find(ranges, address);

    /* Only a whole mapping can be tagged: one piece must have its first byte and its last. */
    if (!mapping || mapping->address != address ||
        range_table_find(ranges, address + mapping->size - 1) != mapping)
        return false;

    struct any_block block = {mapping->id, address, mapping->size, mapping->site};

    move_to_tagged_site(tags, event, &block, (struct weight){.blocks = 1, .bytes = block.size},
                        block.id <= tags->mappings->inherited_id);
    range_table_set_site(ranges, address, block.site);
    return true;
}

void tags_apply(const struct tags *tags, const struct event *event)
{
    uint64_t address = event->annotation->arguments[0];
    const struct pool_block *pooled = pool_table_find(tags->pools, address);
    struct any_block block = pooled ? pooled->block : (struct any_block){0};

    if (!pooled && !heap_blocks_find(tags->heap, address, &block)) {
        if (address && !tag_mapping(tags, event, address))
            tags->misuses->counts[MISUSE_UNKNOWN_BLOCK] += journal_knows_every_block(tags->journal);
        return;
    }
    move_to_tagged_site(tags, event, &block, journal_weigh(tags->journal, &block),
                        block.id <= tags->journal->inherited_id);
    if (pooled)
        pool_table_set_site(tags->pools, pooled, block.site);
    else
        heap_blocks_set_site(tags->heap, address, block.site);
    indexes_update(tags->indexes, &block);
    journal_tell(tags->journal,
                 (struct occurrence){OCCURRENCE_ALLOC, .is_tagging = true,
                                     .stack = journal_site(tags->journal, block.site)->stack},
                 &block);
}

bool tags_find_block(const struct tags *tags, uint64_t address, struct any_block *block)
{
    if (origins_find(&tags->indexes->origins, address, block))
        return true;

    const struct pool_block *pooled = pool_table_find(tags->pools, address);
    const struct mapping *mapping = pooled ? NULL : range_table_find(&tags->mappings->own, address);

    if (pooled)
        *block = pooled->block;
    else if (mapping)
        *block = (struct any_block){0, mapping->address, mapping->size, mapping->site};
    return pooled || mapping || heap_blocks_find(tags->heap, address, block);
}
