/* The memory of closed blocks that nothing has reused, by which memtrace_use is judged. */
#include "ledger/annotations.h"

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

void closed_add(struct ledger *ledger, const struct any_block *block, struct stack_id stack)
{
    struct annotations *annotations = ledger->annotations;
    struct range_table *closed = &annotations->closed[layer_of(ledger, block)];
    struct mapping range = range_of(block);

    if (closed->piece_count >= ledger->group->limits.closed_blocks) {
        annotations->forgot_closed = true;
        forget_older_half(closed);
    }
    range.id = ++annotations->last_closing;
    range.block_id = block->id;
    range.block_size = block->size;
    range.closed_at = stack;
    range_table_put(closed, range);
}

void closed_clear(struct annotations *annotations, enum layer layer, uint64_t address,
                  uint64_t size)
{
    for (size_t inner = 0; inner <= layer; inner++)
        range_table_remove(&annotations->closed[inner], address, address + size, UINT64_MAX, NULL,
                           NULL);
}

struct any_block closed_block_of(const struct mapping *closed)
{
    return (struct any_block){closed->block_id, closed->address, closed->block_size, closed->site};
}

/* A closed inline block may have been the first part of a live one. */
void closed_judge_use(struct ledger *ledger, const struct event *event)
{
    const struct annotations *annotations = ledger->annotations;
    uint64_t address = event->annotation->arguments[0];
    const struct mapping *closed = NULL;

    if (!pool_table_find(&annotations->pools, address))
        closed = range_table_find(&annotations->closed[LAYER_POOLS], address);
    closed = closed ?: range_table_find(&annotations->closed[LAYER_HEAP], address);
    ledger->reached[LIMIT_CLOSED] |= annotations->forgot_closed;
    if (!closed)
        return;

    struct any_block block = closed_block_of(closed);

    findings_record(ledger,
                    (struct ledger_finding){{FINDING_USE_AFTER_CLOSE, .address = address},
                                            event->stack,
                                            .freed_at = closed->closed_at},
                    &block);
}
