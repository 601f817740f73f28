#include "ledger/annotations/pools.h"

#define MAX_POOL_BYTES (UINT64_C(1) << 54)

/* After a call that was not followed, a block that seems closed or unknown may be live. */
static void lose_track(struct pools *pools)
{
    pools->is_incomplete = true;
    closed_forget_layer(&pools->indexes->closed, LAYER_POOLS);
}

void pools_refuse(struct pools *pools, enum misuse misuse)
{
    lose_track(pools);
    pools->misuses->counts[misuse]++;
}

static void end_block(struct pools *pools, const struct pool_block *ended, struct stack_id stack,
                      bool cancelled)
{
    struct any_block block = ended->block;

    pool_table_remove(&pools->table, ended);
    pools->live_bytes -= block.size;
    indexes_remove(pools->indexes, &block, stack, cancelled);
    journal_uncount(pools->journal, &block, stack, cancelled);
}

/* The pool's innermost block at the address. STORAGE_COUNT stands for any storage. */
static const struct pool_block *find_in_pool(const struct pools *pools, uint32_t pool,
                                             uint64_t address, enum storage storage)
{
    const struct pool_table *table = &pools->table;
    const struct pool_block *found = pool_table_find(table, address);

    while (found && (found->pool != pool ||
                     (storage != STORAGE_COUNT &&
                      journal_site(pools->journal, found->block.site)->storage != storage)))
        found = pool_table_below(table, found);
    return found;
}

/* A new block takes the place of one with the same address, pool and storage. */
static void make_room(struct pools *pools, uint32_t pool, uint64_t address, enum storage storage)
{
    const struct pool_block *before = find_in_pool(pools, pool, address, storage);

    if (before) {
        pools->misuses->counts[MISUSE_REPEATED_BLOCK] += !pools->journal->figures.dropped_events;
        end_block(pools, before, (struct stack_id){0}, false);
    }
}

static bool is_possible(uint64_t address, uint64_t size)
{
    return size <= MAX_BLOCK_BYTES && address + size + 1 > address;
}

void pools_add(struct pools *pools, const struct annotated_thread *thread, uint64_t address,
               uint64_t size)
{
    struct labels labels = {
        {[LABEL_POOL] = thread->pool, [LABEL_SCOPE] = annotated_thread_scope(thread)}};

    /* NULL is a failed allocation, as it is from malloc. */
    if (!address || !thread->pool)
        return;
    if (!is_possible(address, size) || pools->live_bytes + size > MAX_POOL_BYTES) {
        pools_refuse(pools, MISUSE_IMPOSSIBLE_BLOCK);
        return;
    }
    if (pools->table.count >= pools->journal->group->limits.pool_blocks) {
        pools->journal->reached[LIMIT_POOL_BLOCKS] = true;
        lose_track(pools);
        return;
    }

    uint32_t pool = accounts_pool(&pools->journal->accounts, thread->pool);
    struct any_block block = {
        ++pools->journal->last_id, address, size,
        journal_site_for(pools->journal, thread->stack, thread->storage, &labels)};

    make_room(pools, pool, address, thread->storage);
    pool_table_add(&pools->table, pool, block);
    pools->live_bytes += size;
    indexes_add(pools->indexes, &block);
    journal_count(pools->journal, &block);
}

void pools_begin_allocation(struct pools *pools, struct annotated_thread *thread, const char *pool,
                            const struct event *event)
{
    const uint64_t *arguments = event->annotation->arguments;
    uint32_t storage = (uint32_t)arguments[3];

    thread->pool = storage < STORAGE_COUNT - STORAGE_POOLED ? pool : NULL;
    thread->storage = STORAGE_POOLED + storage;
    thread->stack = event->stack;
    if (!pool)
        lose_track(pools);
    else if (!thread->pool)
        pools_refuse(pools, MISUSE_UNKNOWN_STORAGE);
    else if (event->annotation->call == ANNOTATE_ALLOC)
        pools_add(pools, thread, arguments[1], arguments[2]);
    else if (arguments[2] > ANNOTATION_MAX_BATCH)
        pools_refuse(pools, MISUSE_HUGE_BATCH);
}

/* Decides what a free proves when the pool has no live block at its address. */
static void judge_free(struct pools *pools, const struct event *event, const char *pool,
                       uint64_t address)
{
    const struct pool_block *other = pool_table_find(&pools->table, address);
    const struct mapping *closed = closed_find(&pools->indexes->closed, LAYER_POOLS, address);
    struct ledger_finding finding = {
        .figures = {FINDING_MISMATCHED_FREE, .address = address, .given_pool = pool},
        .stack = event->stack};
    struct any_block block;

    if (closed && closed->address == address &&
        journal_labels(pools->journal, closed->site).of[LABEL_POOL] == pool) {
        block = closed_block_of(closed);
        finding.figures.kind = FINDING_DOUBLE_FREE;
        finding.freed_at = closed->closed_at;
        findings_record(pools->findings, finding, &block);
    } else if (other && !pools->is_incomplete && !pools->journal->figures.dropped_events) {
        findings_record(pools->findings, finding, &other->block);
    } else if (!pools->journal->seen_all || pools->is_incomplete) {
        pools->journal->figures.untracked_frees++;
    } else if (heap_blocks_find(pools->heap, address, &block)) {
        findings_record(pools->findings, finding, &block);
    } else {
        finding.figures.kind = FINDING_UNKNOWN_FREE;
        findings_record(pools->findings, finding, NULL);
    }
}

static void move_block(struct pools *pools, const struct event *event,
                       const struct pool_block *moved, uint64_t to)
{
    struct any_block block = moved->block;
    uint32_t pool = moved->pool;

    if (!to || !is_possible(to, block.size)) {
        pools_refuse(pools, MISUSE_IMPOSSIBLE_BLOCK);
        return;
    }
    pool_table_remove(&pools->table, moved);
    indexes_move_out(pools->indexes, &block, event->stack);
    block.address = to;
    make_room(pools, pool, to, journal_site(pools->journal, block.site)->storage);
    pool_table_add(&pools->table, pool, block);
    indexes_move_in(pools->indexes, &block);
}

void pools_change(struct pools *pools, const char *name, const struct event *event)
{
    const struct annotation *call = event->annotation;
    uint64_t address = call->arguments[1];

    if (!name)
        return;

    uint32_t pool = accounts_find_pool(&pools->journal->accounts, name);
    const struct pool_block *block = find_in_pool(pools, pool, address, STORAGE_COUNT);

    if (call->call == ANNOTATE_FREE_ALL) {
        while ((block = pool_table_newest(&pools->table, pool)))
            end_block(pools, block, event->stack, false);
    } else if (block && call->call == ANNOTATE_MOVE) {
        move_block(pools, event, block, call->arguments[2]);
    } else if (block) {
        end_block(pools, block, event->stack, call->call == ANNOTATE_CANCEL);
    } else if (call->call == ANNOTATE_MOVE) {
        /* Its size is not known, so any closed block may lie under it now. */
        lose_track(pools);
        pools->misuses->counts[MISUSE_UNKNOWN_BLOCK] += journal_knows_every_block(pools->journal);
    } else if (address && !journal_is_sampled(pools->journal)) {
        judge_free(pools, event, name, address);
    }
}

const struct any_block *pools_find(const struct pools *pools, const char *name, uint64_t address)
{
    const struct pool_block *found = find_in_pool(
        pools, accounts_find_pool(&pools->journal->accounts, name), address, STORAGE_COUNT);

    return found ? &found->block : NULL;
}

void pools_cancel_all(struct pools *pools, const char *name)
{
    uint32_t pool = accounts_find_pool(&pools->journal->accounts, name);

    for (const struct pool_block *block; (block = pool_table_newest(&pools->table, pool));)
        end_block(pools, block, (struct stack_id){0}, true);
}

static int compare_pool_blocks(const void *left, const void *right)
{
    const struct any_block *a = left;
    const struct any_block *b = right;

    return ORDER(a->address, b->address) ?: ORDER(b->size, a->size) ?: ORDER(a->id, b->id);
}

void pools_list_blocks(const struct pools *pools, any_block_list *blocks)
{
    const struct pool_table *table = &pools->table;

    for (uint32_t pool = 0; pool < table->newest.count; pool++) {
        for (const struct pool_block *each = pool_table_newest(table, pool); each;
             each = pool_table_older(table, each))
            vector_push(blocks, each->block);
    }
    vector_sort(blocks, compare_pool_blocks);
}

void pools_inherit(struct pools *child, struct pools *parent)
{
    pool_table_copy(&child->table, &parent->table);
    child->live_bytes = parent->live_bytes;
    child->is_incomplete = parent->is_incomplete;
}

void pools_free(struct pools *pools)
{
    pool_table_free(&pools->table);
}
