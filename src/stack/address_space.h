/*
 * The code of one process, and the unwind rules that have been learnt for it. A rule is learnt when
 * a walk first needs it, and is forgotten with its mapping.
 */
#pragma once

#include "base/word_map.h"
#include "stack/code_map.h"
#include "stack/generated_code.h"

/* A source that walks stacks by itself keeps a copy of the rules, and hears of each change. */
struct rule_subscriber {
    void *context;
    /* Also called for a rule that is asked for again, since the copy may have lost it. */
    void (*learnt)(void *context, uint64_t pc, union unwind_rule rule);
    void (*forgotten)(void *context, uint64_t pc, union unwind_rule rule);
    /* The rules now hold for the libraries as they were after this change. */
    void (*caught_up)(void *context, uint32_t change);
};

enum subscriber_kind {
    SUBSCRIBER_SOURCE,
    SUBSCRIBER_GATE,
    SUBSCRIBER_COUNT,
};

struct learnt_rule {
    uint64_t key; /* the address plus one */
    union unwind_rule rule;
};

typedef WORD_MAP(struct learnt_rule) learnt_rules;

/* The caller sets stacks and code, and zeroes the rest. The source sets the two pointers. */
struct address_space {
    struct stack_store *stacks;
    struct code_map code;
    struct generated_code generated;
    struct rule_subscriber subscribers[SUBSCRIBER_COUNT]; /* zeroed where there is none */
    /* How often the loader has changed the libraries so far. It runs ahead of the events. */
    const volatile uint32_t *loader_changes;
    struct python_codes *python; /* the caller's; NULL unless the process runs Python */
    /* Where the source wants to know the address at which Go calls C, or NULL. */
    volatile __u64 *go_call;
    learnt_rules rules;
    uint32_t applied_change; /* the number of the loader's latest change that is known here */
    uint64_t next_search_ns;
};

/* The loader's list after one of its changes. */
struct library_change {
    uint32_t number; /* counts from 1. A number that is skipped tells of a change that was lost. */
    library_list libraries;
    bool is_whole; /* else some of the list was lost */
};

union unwind_rule address_space_rule(struct address_space *space, uint64_t pc);
void address_space_apply_change(struct address_space *space, const struct library_change *change);
/* Brings the names of generated code up to date; see generated_code.h for when. */
void address_space_review_generated(struct address_space *space);
/* Looks for code that the loader did not announce, and returns whether it has looked. */
bool address_space_add_unlisted(struct address_space *space);
/* The subscribers hear that each rule is forgotten. */
void address_space_free(struct address_space *space);

static inline uint64_t learnt_rule_pc(const struct learnt_rule *learnt)
{
    return learnt->key - 1;
}

/* As address_space_rule, for one that no subscriber has missed. */
static inline union unwind_rule address_space_known_rule(struct address_space *space, uint64_t pc)
{
    const struct learnt_rule *learnt = pc + 1 ? word_map_find(&space->rules, pc + 1) : NULL;

    return learnt ? learnt->rule : address_space_rule(space, pc);
}
