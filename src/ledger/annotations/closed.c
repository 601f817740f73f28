#include "ledger/annotations/closed.h"

typedef VECTOR(uint64_t) id_list;

static void list_id(void *context, const struct mapping *mapping,
                    uint64_t start __attribute__((unused)), uint64_t end __attribute__((unused)))
{
    vector_push((id_list *)context, mapping->id);
}

static int compare_ids(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void forget_older_half(struct range_table *closed)
{
    id_list ids = {0};

    range_table_visit(closed, list_id, &ids);
    vector_sort(&ids, compare_ids);
    if (ids.count)
        range_table_remove(closed, 0, UINT64_MAX, ids.items[ids.count / 2], NULL, NULL);
    vector_free(&ids);
}

void closed_add(struct closed_ranges *closed, const struct any_block *block, struct stack_id stack)
{
    if (!stack.value)
        return;

    struct range_table *table = &closed->layers[layer_of(closed->journal, block)];
    struct mapping range = range_of(block);

    if (table->piece_count >= closed->journal->group->limits.closed_blocks) {
        closed->has_overflowed = true;
        forget_older_half(table);
    }
    range.id = ++closed->last_closing;
    range.block_id = block->id;
    range.block_size = block->size;
    range.closed_at = stack;
    range_table_put(table, range);
}

void closed_clear(struct closed_ranges *closed, enum layer layer, uint64_t address, uint64_t size)
{
    for (size_t inner = 0; inner <= layer; inner++)
        range_table_remove(&closed->layers[inner], address, address + size, UINT64_MAX, NULL, NULL);
}

const struct mapping *closed_find(const struct closed_ranges *closed, enum layer layer,
                                  uint64_t address)
{
    return range_table_find(&closed->layers[layer], address);
}

struct any_block closed_block_of(const struct mapping *range)
{
    return (struct any_block){range->block_id, range->address, range->block_size, range->site};
}

void closed_judge_use(const struct closed_ranges *closed, const struct pool_table *live,
                      const struct event *event, struct findings *findings)
{
    uint64_t address = event->annotation->arguments[0];
    const struct mapping *range = NULL;

    /* A closed inline block may have been the first part of a block that is still live. */
    if (!pool_table_find(live, address))
        range = closed_find(closed, LAYER_POOLS, address);
    range = range ?: closed_find(closed, LAYER_HEAP, address);
    closed->journal->reached[LIMIT_CLOSED] |= closed->has_overflowed;
    if (!range)
        return;

    struct any_block block = closed_block_of(range);

    findings_record(findings,
                    (struct ledger_finding){{FINDING_USE_AFTER_CLOSE, .address = address},
                                            event->stack,
                                            .freed_at = range->closed_at},
                    &block);
}

void closed_inherit(struct closed_ranges *child, struct closed_ranges *parent)
{
    child->last_closing = parent->last_closing;
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        range_table_copy(&child->layers[layer], &parent->layers[layer]);
}

void closed_forget_layer(struct closed_ranges *closed, enum layer layer)
{
    range_table_free(&closed->layers[layer]);
}

void closed_forget_all(struct closed_ranges *closed)
{
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        closed_forget_layer(closed, layer);
}
