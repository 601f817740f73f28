#include "ledger/heap/objects.h"

enum {
    YOUNG_BLOCKS = 1 << 13,
    ALIGNMENT = 16,
    SCATTER = 2731,
    SPECIMENS = 4,
    RIVALS = 3,
    ENOUGH_VOTES = 64,
};

struct evidence {
    /* Its latest blocks at different counts of live ones, so not all are temporaries. */
    uint64_t specimens[SPECIMENS];
    const char *types[RIVALS];
    uint16_t votes[RIVALS];
    uint16_t all_votes;
};

static const struct item_type evidence_type = {sizeof(struct evidence), NULL};

static struct any_block describe(const struct block *live)
{
    return (struct any_block){live->id, live->address, live->size, live->site};
}

__attribute__((noinline)) static uint32_t add_site(struct objects *objects, struct stack_id stack)
{
    struct journal *journal = objects->journal;
    struct label_store *store = &journal->group->labels;

    objects->labels.of[LABEL_POOL] = label_store_text(store, FAMILY_NAMES, OBJECTS_POOL, SIZE_MAX);
    objects->labels_id = label_store_add(store, &objects->labels);
    journal->objects_book = accounts_pool(&journal->accounts, objects->labels.of[LABEL_POOL]) + 1;

    uint32_t site = journal_site_for(journal, stack, STORAGE_POOLED, &objects->labels);
    while (objects->evidence.count <= site)
        shared_array_add(&objects->evidence, &evidence_type);
    return site;
}

static void uncount(struct objects *objects, const struct block *block, bool is_temporary)
{
    struct journal *journal = objects->journal;
    struct any_block ended = describe(block);
    struct weight weight = journal_uncount(journal, &ended, (struct stack_id){0}, false);

    if (is_temporary)
        accounts_count_temporary(&journal->accounts, ended.site, weight);
    journal->group->heap_bytes -= weight.bytes;
    objects->live_count--;
}

/* Neighbours get neighbouring places. */
static struct block *young_place(const struct objects *objects, uint64_t address)
{
    uint64_t step = address / ALIGNMENT;

    return &objects->young[(step + step / YOUNG_BLOCKS * SCATTER) % YOUNG_BLOCKS];
}

static struct block *find_young(const struct objects *objects, uint64_t address)
{
    struct block *place = objects->young && address ? young_place(objects, address) : NULL;

    return place && place->address == address ? place : NULL;
}

static const struct block *find_old(const struct objects *objects, uint64_t address)
{
    return address ? block_table_find(&objects->table, address) : NULL;
}

static const struct block *find_any(const struct objects *objects, uint64_t address)
{
    return find_young(objects, address) ?: find_old(objects, address);
}

__attribute__((noinline)) static void age(struct objects *objects, struct block *young)
{
    struct block *block = block_table_obtain(&objects->table, young->address);

    /* The old owner's free was not seen. */
    if (block->live)
        uncount(objects, block, false);
    *block = *young;
    young->address = 0;
}

__attribute__((flatten)) void objects_add(struct objects *objects, const struct event *event)
{
    struct journal *journal = objects->journal;

    if (!event->address || (journal_is_sampled(journal) && !journal_takes_sample(journal, event)))
        return;
    if (objects->live_count >= journal->group->limits.live_blocks) {
        journal->reached[LIMIT_BLOCKS] = true;
        journal->figures.dropped_events++;
        return;
    }

    uint32_t site =
        accounts_find_site(&journal->accounts, event->stack, STORAGE_POOLED, objects->labels_id);
    if (site >= objects->evidence.count)
        site = add_site(objects, event->stack);
    if (!objects->young)
        objects->young = memory_zeroed(YOUNG_BLOCKS, sizeof(*objects->young));

    /* The old owner's free may have been dropped. */
    if (journal->figures.dropped_events)
        objects_remove(objects, event);

    struct block *block = young_place(objects, event->address);
    if (block->address)
        age(objects, block);
    objects->newest_id = ++journal->last_id;
    *block = (struct block){event->address, event->size, objects->newest_id, site, .live = true};
    objects->live_count++;

    struct any_block begun = describe(block);
    struct weight weight = journal_count(journal, &begun);
    uint64_t turn = weight.blocks == 1 ? journal_site(journal, site)->figures.tally.live_blocks
                                       : objects->newest_id;
    struct evidence *evidence = shared_array_change(&objects->evidence, &evidence_type, site);
    evidence->specimens[turn % SPECIMENS] = event->address;
    group_add_heap_bytes(journal->group, weight.bytes);
}

__attribute__((flatten)) bool objects_remove(struct objects *objects, const struct event *event)
{
    struct block *young = find_young(objects, event->address);
    const struct block *block = young ?: find_old(objects, event->address);

    if (!block)
        return false;
    uncount(objects, block,
            journal_is_sampled(objects->journal) ? event->was_temporary
                                                 : block->id == objects->newest_id);
    if (young)
        young->address = 0;
    else
        block_table_remove(&objects->table, event->address);
    return true;
}

static void age_all(struct objects *objects)
{
    for (size_t i = 0; objects->young && i < YOUNG_BLOCKS; i++) {
        if (objects->young[i].address)
            age(objects, &objects->young[i]);
    }
}

static void list_block(void *blocks, const struct block *block)
{
    vector_push((any_block_list *)blocks, describe(block));
}

void objects_list(struct objects *objects, any_block_list *blocks)
{
    age_all(objects);
    block_table_visit_in_order(&objects->table, list_block, blocks, false);
}

static void take_specimens(struct objects *objects, uint32_t site, any_block_list *blocks)
{
    const struct evidence *evidence = shared_array_at(&objects->evidence, &evidence_type, site);

    for (size_t i = 0; i < SPECIMENS && evidence->all_votes < ENOUGH_VOTES; i++) {
        uint64_t address = evidence->specimens[i];
        const struct block *block = find_any(objects, address);

        if (block && block->site == site)
            vector_push(blocks, describe(block));
        if (address) {
            struct evidence *changed =
                shared_array_change(&objects->evidence, &evidence_type, site);

            changed->specimens[i] = 0;
            evidence = changed;
        }
    }
}

any_block_list objects_choose_specimens(struct objects *objects, uint32_t *cursor, size_t limit)
{
    const uint32_t count = (uint32_t)objects->evidence.count;
    any_block_list blocks = {0};

    /* The newest sites come first, since the oldest are those of the interpreter's start. */
    for (uint32_t i = 0; i < count && blocks.count < limit; i++) {
        *cursor = (*cursor && *cursor <= count ? *cursor : count) - 1;
        take_specimens(objects, *cursor, &blocks);
    }
    if (blocks.count < limit)
        *cursor = 0;
    return blocks;
}

/* A further type takes a vote from each of the others, which keeps any that has a quarter. */
static void vote(struct evidence *evidence, const char *type)
{
    size_t place = RIVALS;

    evidence->all_votes++;
    for (size_t i = 0; i < RIVALS; i++) {
        if (evidence->votes[i] ? evidence->types[i] == type : place == RIVALS)
            place = i;
    }
    for (size_t i = 0; i < RIVALS && place == RIVALS; i++)
        evidence->votes[i]--;
    if (place < RIVALS) {
        evidence->types[place] = type;
        evidence->votes[place]++;
    }
}

void objects_note_type(struct objects *objects, const struct any_block *block, const char *type)
{
    struct ledger_group *group = objects->journal->group;
    const struct block *live = find_any(objects, block->address);

    if (live && live->id == block->id)
        vote(shared_array_change(&objects->evidence, &evidence_type, live->site),
             type ? label_store_text(&group->labels, FAMILY_TAGS, type, group->limits.tags) : NULL);
}

const char *objects_commonest_type(const struct objects *objects, uint32_t site_id)
{
    if (site_id >= objects->evidence.count)
        return NULL;

    const struct evidence *evidence = shared_array_at(&objects->evidence, &evidence_type, site_id);
    size_t best = 0;
    for (size_t i = 1; i < RIVALS; i++)
        best = evidence->votes[i] > evidence->votes[best] ? i : best;
    return evidence->votes[best] ? evidence->types[best] : NULL;
}

void objects_inherit(struct objects *child, struct objects *parent)
{
    age_all(parent);
    *child = (struct objects){child->journal, .live_count = parent->live_count,
                              .labels = parent->labels, .labels_id = parent->labels_id,
                              .evidence = shared_array_copy(&parent->evidence)};
    block_table_copy(&child->table, &parent->table);
}

void objects_settle(struct objects *objects)
{
    block_table_free(&objects->table);
    free(objects->young);
    objects->young = NULL;
}

void objects_free(struct objects *objects)
{
    objects_settle(objects);
    shared_array_free(&objects->evidence, &evidence_type, NULL, NULL);
}
