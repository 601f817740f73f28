/* Writes the table of unwind rules that BPF reads. It is a cache: a full bucket evicts. */
#pragma once

#include <stdint.h>

#include "arch/unwind.h"
#include "wire/wire.h"

void rule_table_install(volatile struct wire_rule_bucket *table, uint32_t mask, uint64_t key,
                        union unwind_rule rule);
void rule_table_remove(volatile struct wire_rule_bucket *table, uint32_t mask, uint64_t key);
