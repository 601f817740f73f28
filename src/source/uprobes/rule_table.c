#include "source/uprobes/rule_table.h"

#include <stddef.h>

#include "base/clock.h"

static volatile struct wire_rule_entry *find(volatile struct wire_rule_bucket *bucket, uint64_t key)
{
    for (int way = 0; way < WIRE_RULE_WAYS; way++) {
        if ((bucket->ways[way].check ^ bucket->ways[way].value) == key)
            return &bucket->ways[way];
    }
    return NULL;
}

void rule_table_install(volatile struct wire_rule_bucket *table, uint32_t mask, uint64_t key,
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

void rule_table_remove(volatile struct wire_rule_bucket *table, uint32_t mask, uint64_t key)
{
    volatile struct wire_rule_entry *entry = find(&table[wire_rule_bucket_index(key, mask)], key);

    /* One store empties it: the key is then zero. */
    if (entry)
        entry->check = entry->value;
}
