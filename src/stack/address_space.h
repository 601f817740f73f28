/*
 * The code of one process and the unwind rules learnt for it. A rule is installed for BPF when a
 * walk first needs it, and dies with its mapping.
 */
#pragma once

#include "base/word_map.h"
#include "stack/code_map.h"
#include "stack/stack_store.h"

typedef WORD_MAP(struct learnt_rule) learnt_rules;

struct address_space {
    struct stack_store *stacks;
    volatile struct wire_rule_bucket *rule_table;
    volatile struct wire_process *shared;
    uint32_t slot;
    struct code_map code;

    learnt_rules rules;
    library_list libraries; /* of the loader change that is being received */
    uint64_t next_search_ns;
};

/* The rule at `pc`, which BPF knows from now on too. */
union unwind_rule address_space_rule(struct address_space *space, uint64_t pc);

void address_space_add_library(struct address_space *space, const struct wire_library *library);
void address_space_apply_change(struct address_space *space, const struct wire_call *change);

void address_space_free(struct address_space *space);
