/* The memory of closed blocks that nothing has reused, by which memtrace_use is judged. */
#pragma once

#include "ledger/annotations/layers.h"
#include "ledger/annotations/pool_table.h"
#include "ledger/heap/findings.h"

/* The owner sets the journal, and zeroes the rest. */
struct closed_ranges {
    struct journal *journal;
    struct range_table layers[LAYER_COUNT];
    uint64_t last_closing; /* ranges are numbered in the order in which they were closed */
    bool has_overflowed;   /* so the older ones were forgotten */
};

/* Does nothing without a stack, since then the place of the closing is not known. */
void closed_add(struct closed_ranges *closed, const struct any_block *block, struct stack_id stack);
/* The range is in use again, in this layer and so in those inside it. */
void closed_clear(struct closed_ranges *closed, enum layer layer, uint64_t address, uint64_t size);

/* The range around an address, or NULL. */
const struct mapping *closed_find(const struct closed_ranges *closed, enum layer layer,
                                  uint64_t address);
struct any_block closed_block_of(const struct mapping *range);
/* For a call of memtrace_use. `live` has the live blocks of the pools. */
void closed_judge_use(const struct closed_ranges *closed, const struct pool_table *live,
                      const struct event *event, struct findings *findings);

void closed_inherit(struct closed_ranges *child, struct closed_ranges *parent);
/* Forgetting ranges frees their memory. */
void closed_forget_layer(struct closed_ranges *closed, enum layer layer);
void closed_forget_all(struct closed_ranges *closed);
