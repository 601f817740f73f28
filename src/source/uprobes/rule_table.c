#include "source/uprobes/rule_table.h"

#include <stddef.h>

#include "base/clock.h"

enum {
    FIRST_MASK = 255
};

static volatile struct wire_rule_entry *find(volatile struct wire_rule_bucket *bucket, uint64_t key)
{
    for (int way = 0; way < WIRE_RULE_WAYS; way++) {
        if ((bucket->ways[way].check ^ bucket->ways[way].value) == key)
            return &bucket->ways[way];
    }
    return NULL;
}

static void install(volatile struct wire_rule_bucket *table, uint32_t mask, uint64_t key,
                    union unwind_rule rule)
{
    volatile struct wire_rule_bucket *bucket = &table[wire_rule_bucket_index(key, mask)];

    if (find(bucket, key))
        return;

    /* The victim varies, so two rules do not evict each other for ever. */
    volatile struct wire_rule_entry *entry =
        find(bucket, 0) ?: &bucket->ways[(clock_now_ns() >> 8) % WIRE_RULE_WAYS];
    entry->value = rule.bits;
    entry->check = key ^ rule.bits;
}

static void uninstall(volatile struct wire_rule_bucket *table, uint32_t mask, uint64_t key)
{
    volatile struct wire_rule_entry *entry = find(&table[wire_rule_bucket_index(key, mask)], key);

    /* The key is `check` xor `value`, so this one store makes it zero, which means empty. */
    if (entry)
        entry->check = entry->value;
}

/*
 * Spreads the process's rules over twice as many buckets. A walk that meets the move only misses.
 */
static void widen_if_crowded(struct rule_table *table)
{
    uint32_t mask = table->shared->rule_mask;
    uint32_t wider = (2 * mask + 1) | FIRST_MASK;

    if (word_map_count(&table->space->rules) <= mask || wider >> WIRE_RULE_BUCKET_BITS)
        return;
    table->shared->rule_mask = wider;
    WORD_MAP_FOR_EACH(learnt, &table->space->rules) {
        uint64_t key = wire_rule_key(table->slot, learnt_rule_pc(learnt));

        uninstall(table->buckets, mask, key);
        install(table->buckets, wider, key, learnt->rule);
    }
}

static void note_learnt(void *context, uint64_t pc, union unwind_rule rule)
{
    struct rule_table *table = context;

    widen_if_crowded(table);
    install(table->buckets, table->shared->rule_mask, wire_rule_key(table->slot, pc), rule);
}

static void note_forgotten(void *context, uint64_t pc,
                           union unwind_rule rule __attribute__((unused)))
{
    struct rule_table *table = context;

    uninstall(table->buckets, table->shared->rule_mask, wire_rule_key(table->slot, pc));
}

static void note_caught_up(void *context, uint32_t change)
{
    struct rule_table *table = context;

    __atomic_store_n(&table->shared->loader_handled, change, __ATOMIC_RELEASE);
}

void rule_table_subscribe(struct rule_table *table, const struct programs *programs, uint32_t slot,
                          struct address_space *space)
{
    *table = (struct rule_table){programs->rules, &programs->processes[slot], slot, space};
    space->loader_changes = &table->shared->loader_changes;
    space->go_call = &programs->go_calls[slot];
    *space->go_call = 0;
    space->subscribers[SUBSCRIBER_SOURCE] =
        (struct rule_subscriber){table, note_learnt, note_forgotten, note_caught_up};
}
