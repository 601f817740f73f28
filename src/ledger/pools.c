/* The calls of a program's own allocators. Each block ends exactly once. */
#include "ledger/annotations.h"

#define MAX_POOL_BYTES (UINT64_C(1) << 54)

/* Blocks may be live now that the ledger takes for closed or unknown, or the other way round. */
void pools_refuse(struct ledger *ledger, enum misuse misuse)
{
    ledger->annotations->pools_incomplete = true;
    range_table_free(&ledger->annotations->closed[LAYER_POOLS]);
    if (misuse < MISUSE_COUNT)
        ledger->misuses[misuse]++;
}

static void end_block(struct ledger *ledger, const struct pool_block *ended, struct stack_id stack,
                      bool cancelled)
{
    struct any_block block = ended->block;

    pool_table_remove(&ledger->annotations->pools, ended);
    ledger->annotations->pool_bytes -= block.size;
    ledger_uncount(ledger, &block, stack, cancelled);
}

/* With STORAGE_COUNT for `storage`, the innermost of any. */
static const struct pool_block *find_in_pool(const struct ledger *ledger, uint32_t pool,
                                             uint64_t address, enum storage storage)
{
    const struct pool_table *table = &ledger->annotations->pools;
    const struct pool_block *found = pool_table_find(table, address);

    while (found &&
           (found->pool != pool || (storage != STORAGE_COUNT &&
                                    ledger_site(ledger, found->block.site)->storage != storage)))
        found = pool_table_below(table, found);
    return found;
}

static void make_room(struct ledger *ledger, uint32_t pool, uint64_t address, enum storage storage)
{
    const struct pool_block *before = find_in_pool(ledger, pool, address, storage);

    if (before) {
        ledger->misuses[MISUSE_REPEATED_BLOCK] += !ledger->figures.dropped_events;
        end_block(ledger, before, (struct stack_id){0}, false);
    }
}

static bool is_possible(uint64_t address, uint64_t size)
{
    return size <= MAX_BLOCK_BYTES && address + size + 1 > address;
}

/* NULL is a failed allocation, as it is from malloc. */
static void add_block(struct ledger *ledger, const struct annotated_thread *request, uint32_t tid,
                      uint64_t address, uint64_t size)
{
    struct annotations *annotations = ledger->annotations;
    struct labels labels = {
        {[LABEL_POOL] = request->pool, [LABEL_SCOPE] = scopes_innermost(ledger, tid)}};

    if (!address || !request->pool)
        return;
    if (!is_possible(address, size) || annotations->pool_bytes + size > MAX_POOL_BYTES) {
        pools_refuse(ledger, MISUSE_IMPOSSIBLE_BLOCK);
        return;
    }
    if (annotations->pools.count >= ledger->group->limits.pool_blocks) {
        ledger->reached[LIMIT_POOL_BLOCKS] = true;
        pools_refuse(ledger, MISUSE_COUNT);
        return;
    }

    uint32_t pool = accounts_pool(&ledger->accounts, request->pool);
    struct any_block block = {++ledger->last_id, address, size,
                              ledger_site_for(ledger, request->stack, request->storage, &labels)};

    make_room(ledger, pool, address, request->storage);
    pool_table_add(&annotations->pools, pool, block);
    annotations->pool_bytes += size;
    ledger_count(ledger, &block);
}

void pools_add_batched(struct ledger *ledger, const struct event *event)
{
    add_block(ledger, annotations_thread(ledger, event->tid), event->tid, event->address,
              event->size);
}

static void begin_allocation(struct ledger *ledger, const struct event *event, const char *pool)
{
    const uint64_t *arguments = event->annotation->arguments;
    struct annotated_thread *request = annotations_thread(ledger, event->tid);
    uint32_t storage = (uint32_t)arguments[3];

    request->pool = storage < STORAGE_COUNT - STORAGE_POOLED ? pool : NULL;
    request->storage = STORAGE_POOLED + storage;
    request->stack = event->stack;
    if (!request->pool)
        pools_refuse(ledger, pool ? MISUSE_UNKNOWN_STORAGE : MISUSE_COUNT);
    else if (event->annotation->call == ANNOTATE_ALLOC)
        add_block(ledger, request, event->tid, arguments[1], arguments[2]);
    else if (arguments[2] > ANNOTATION_MAX_BATCH)
        pools_refuse(ledger, MISUSE_HUGE_BATCH);
}

/* The pool has no live block at this address. */
static void judge_free(struct ledger *ledger, const struct event *event, const char *pool,
                       uint64_t address)
{
    struct annotations *annotations = ledger->annotations;
    const struct pool_block *other = pool_table_find(&annotations->pools, address);
    const struct mapping *closed = range_table_find(&annotations->closed[LAYER_POOLS], address);
    struct ledger_finding finding = {
        .figures = {FINDING_MISMATCHED_FREE, .address = address, .given_pool = pool},
        .stack = event->stack};
    struct any_block block;

    if (closed && closed->address == address &&
        ledger_labels(ledger, closed->site).of[LABEL_POOL] == pool) {
        block = closed_block_of(closed);
        finding.figures.kind = FINDING_DOUBLE_FREE;
        finding.freed_at = closed->closed_at;
        findings_record(ledger, finding, &block);
    } else if (other && !annotations->pools_incomplete && !ledger->figures.dropped_events) {
        findings_record(ledger, finding, &other->block);
    } else if (!ledger->seen_all || annotations->pools_incomplete) {
        ledger->figures.untracked_frees++;
    } else if (heap_find(ledger, address, &block)) {
        findings_record(ledger, finding, &block);
    } else {
        finding.figures.kind = FINDING_UNKNOWN_FREE;
        findings_record(ledger, finding, NULL);
    }
}

/* The old place counts as closed, since a pointer to it is stale. */
static void move_block(struct ledger *ledger, const struct event *event,
                       const struct pool_block *moved, uint64_t to)
{
    struct annotations *annotations = ledger->annotations;
    struct any_block block = moved->block;
    uint32_t pool = moved->pool;

    if (!to || !is_possible(to, block.size)) {
        pools_refuse(ledger, MISUSE_IMPOSSIBLE_BLOCK);
        return;
    }
    pool_table_remove(&annotations->pools, moved);
    tags_forget(ledger, &block);
    if (event->stack.value)
        closed_add(ledger, &block, event->stack);
    block.address = to;
    make_room(ledger, pool, to, ledger_site(ledger, block.site)->storage);
    pool_table_add(&annotations->pools, pool, block);
    closed_clear(annotations, LAYER_POOLS, to, block.size ?: 1);
    scopes_update(ledger, &block);
    tags_index(ledger, &block);
}

void pools_apply(struct ledger *ledger, const struct event *event)
{
    const struct annotation *call = event->annotation;
    const char *name = annotations_name(ledger, call->texts[0]);
    uint64_t address = call->arguments[1];

    if (call->call == ANNOTATE_ALLOC || call->call == ANNOTATE_ALLOC_MANY) {
        begin_allocation(ledger, event, name);
        return;
    }
    if (!name)
        return;

    uint32_t pool = accounts_find_pool(&ledger->accounts, name);
    const struct pool_block *block = find_in_pool(ledger, pool, address, STORAGE_COUNT);

    if (call->call == ANNOTATE_FREE_ALL) {
        while ((block = pool_table_newest(&ledger->annotations->pools, pool)))
            end_block(ledger, block, event->stack, false);
    } else if (block && call->call == ANNOTATE_MOVE) {
        move_block(ledger, event, block, call->arguments[2]);
    } else if (block) {
        end_block(ledger, block, event->stack, call->call == ANNOTATE_CANCEL);
    } else if (call->call == ANNOTATE_MOVE) {
        /* Its size is not known, so any closed block may lie under it now. */
        pools_refuse(ledger,
                     ledger_knows_every_block(ledger) ? MISUSE_UNKNOWN_BLOCK : MISUSE_COUNT);
    } else if (address && !ledger->group->sampling.interval) {
        judge_free(ledger, event, name, address);
    }
}
