/* What a ledger keeps for a process that uses memtrace.h, for the files of this folder. */
#pragma once

#include "base/word_map.h"
#include "ledger/pool_table.h"
#include "ledger/state.h"

enum {
    MAX_SCOPE_DEPTH = 64
};

#define MAX_BLOCK_BYTES (UINT64_C(1) << 44)

/* A pool's blocks may lie inside the heap's, so each has ranges of its own. */
enum layer {
    LAYER_POOLS,
    LAYER_HEAP,
    LAYER_COUNT,
};

struct annotated_thread {
    uint64_t key; /* the tid plus one */
    uint64_t depth;
    uint64_t forgotten_depth; /* the outermost scopes, whose places deeper ones have taken */
    const char *scopes[MAX_SCOPE_DEPTH];

    /* Its latest batch */
    const char *pool;
    enum storage storage;
    struct stack_id stack;
};

struct scope {
    struct shared_map awaited;  /* its live blocks that no close has judged yet */
    struct shared_map judged;   /* its other live blocks */
    struct range_table counted; /* only once a pool's block may lie in one of them */
    bool has_pools;
};

/* Of one site, in this tick. */
struct tick_count {
    uint32_t site;
    uint64_t allocations;
    uint64_t frees;
};

struct annotations {
    WORD_MAP(struct annotated_thread) threads;
    struct pool_table pools;
    uint64_t pool_bytes;
    bool pools_incomplete; /* a call was refused, so an unknown block proves nothing */

    VECTOR(struct scope) scopes; /* in the order of the ledger's */
    WORD_MAP(struct scope_index) scope_indexes;
    uint64_t
        last_excused_id; /* blocks up to this one may have ended unseen, so they never escape */

    struct range_table closed[LAYER_COUNT];
    uint64_t last_closing;
    bool forgot_closed;
    struct range_table tagged[LAYER_COUNT];

    struct interner adaptation_keys;
    VECTOR(struct tick_count) tick_counts;
    uint64_t last_tick_id; /* of the newest block when this tick began */
};

static inline enum layer layer_of(const struct ledger *ledger, const struct any_block *block)
{
    return storage_is_pool(ledger_site(ledger, block->site)->storage) ? LAYER_POOLS : LAYER_HEAP;
}

/* A block of no size still has its address. */
static inline struct mapping range_of(const struct any_block *block)
{
    return (struct mapping){
        .address = block->address, .size = block->size ?: 1, .id = block->id, .site = block->site};
}

/* annotations.c */
struct annotated_thread *annotations_thread(struct ledger *ledger, uint32_t tid);
/* Both count what is wrong with the text. A name is NULL if it cannot be told from others. */
const char *annotations_name(struct ledger *ledger, struct annotation_text text);
const char *annotations_tag(struct ledger *ledger, struct annotation_text text);

/* scopes.c */
void scopes_enter(struct ledger *ledger, const struct event *event);
void scopes_leave(struct ledger *ledger, const struct event *event);
void scopes_close(struct ledger *ledger, const struct event *event);
void scopes_add(struct ledger *ledger, const struct any_block *block);
void scopes_subtract(struct ledger *ledger, const struct any_block *block, bool cancelled);
/* For a block that has moved, or has a new site. */
void scopes_update(struct ledger *ledger, const struct any_block *block);
void scopes_copy(struct annotations *copy, struct annotations *annotations);
void scopes_free(struct annotations *annotations);

/* pools.c */
void pools_apply(struct ledger *ledger, const struct event *event);
void pools_add_batched(struct ledger *ledger, const struct event *event);
void pools_refuse(struct ledger *ledger, enum misuse misuse);

/* tags.c */
void tags_apply(struct ledger *ledger, const struct event *event);
void tags_adapt(struct ledger *ledger, const struct event *event);
void tags_index(struct ledger *ledger, const struct any_block *block);
void tags_forget(struct ledger *ledger, const struct any_block *block);

/* closed.c */
void closed_add(struct ledger *ledger, const struct any_block *block, struct stack_id stack);
/* The range is in use again, in this layer and so in those inside it. */
void closed_clear(struct annotations *annotations, enum layer layer, uint64_t address,
                  uint64_t size);
void closed_judge_use(struct ledger *ledger, const struct event *event);
struct any_block closed_block_of(const struct mapping *closed);

/* ticks.c */
void ticks_end(struct ledger *ledger);
struct tick_count *ticks_count_for(struct ledger *ledger, uint32_t index);
