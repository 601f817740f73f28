/*
 * One process's part of the table of unwind rules that BPF reads. It follows the rules of an
 * address space, but is only a cache of them: a full bucket evicts.
 */
#pragma once

#include "source/uprobes/programs.h"
#include "stack/address_space.h"

struct rule_table {
    volatile struct wire_rule_bucket *buckets;
    volatile struct wire_process *shared;
    uint32_t slot;
    const struct address_space *space;
};

/* Sets the table up, and makes it the subscriber of `space`. */
void rule_table_subscribe(struct rule_table *table, const struct programs *programs, uint32_t slot,
                          struct address_space *space);
