/* Keeps the buffer's table of unwind rules in step with those of an address space. */
#pragma once

#include "stack/address_space.h"
#include "wire/buffer.h"

struct rule_copy {
    struct buffer *buffer;
    struct address_space *space;
    uint32_t mask;
    uint32_t count;
    uint32_t edition;
    bool is_outdated;       /* the table has a rule that the next change of the libraries ends */
    learnt_rules withdrawn; /* the gate may have walked by these, in a record of an older edition */
};

/* Fills the table, and subscribes to the space. The struct must be zeroed, or have been begun. */
void rule_copy_begin(struct rule_copy *copy, struct buffer *buffer, struct address_space *space);
/* For an address whose rule the gate has missed. If that is no code, its stacks are cut there. */
void rule_copy_settle(struct rule_copy *copy, uint64_t pc);
/* Whether an older edition may have led elsewhere from this address than `rule` does. */
bool rule_copy_has_misled(const struct rule_copy *copy, uint64_t pc, union unwind_rule rule);
void rule_copy_end(struct rule_copy *copy);
