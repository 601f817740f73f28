/* The inside of a ledger, for the files of this folder. */
#pragma once

#include "base/interner.h"
#include "base/word_map.h"
#include "ledger/accounts.h"
#include "ledger/block_table.h"
#include "ledger/ledger.h"
#include "ledger/range_table.h"

enum ledger_limit {
    LIMIT_BLOCKS,
    LIMIT_MAPPINGS,
    LIMIT_SITES,
    LIMIT_FINDINGS,
    LIMIT_THREADS,
    LIMIT_NAMES,
    LIMIT_TAGS,
    LIMIT_POOL_BLOCKS,
    LIMIT_ADAPTATIONS,
    LIMIT_CLOSED,
    LIMIT_COUNT,
};

/* Of memtrace.h */
enum misuse {
    MISUSE_NULL_NAME,
    MISUSE_UNREADABLE_TEXT,
    MISUSE_LONG_TEXT,
    MISUSE_STRAY_LEAVE,
    MISUSE_OPEN_SCOPE,
    MISUSE_DEEP_SCOPE,
    MISUSE_UNKNOWN_SCOPE,
    MISUSE_UNKNOWN_BLOCK,
    MISUSE_IMPOSSIBLE_BLOCK,
    MISUSE_REPEATED_BLOCK,
    MISUSE_UNKNOWN_STORAGE,
    MISUSE_HUGE_BATCH,
    MISUSE_UNREADABLE_BATCH,
    MISUSE_UNKNOWN_CALL,
    MISUSE_COUNT,
};

/* A realloc or mremap that has not returned yet. */
struct open_resize {
    uint64_t address; /* 0 if there is none */
    uint64_t size;
    uint64_t id; /* realloc: of the old block. mremap: of the newest mapping so far. */
    struct stack_id stack;
    struct labels_id tags; /* which the new block keeps */
    uint32_t era;          /* realloc: the block table's, when the call began */
    uint32_t gaps;         /* the ledger's, likewise */
};

struct ledger_thread {
    uint64_t key; /* the tid plus one */
    uint64_t newest_address;
    uint64_t newest_id;
    struct open_resize realloc;
    struct open_resize remap;
};

/* What a ledger needs only while its process runs. */
struct ledger_tables {
    struct block_table blocks;
    struct range_table ranges;
    struct range_table allocator_ranges;
    word_set allocators_sites; /* where the allocator takes blocks for itself, each plus one */
    WORD_MAP(struct ledger_thread) threads;
    struct ledger_thread *recent_thread; /* the place of the last that was found, or NULL */
    struct interner finding_keys;
    uint64_t search_credit; /* table entries that bad frees may still have searched */
};

struct ledger {
    struct ledger_group *group;
    struct ledger_tables *tables;    /* NULL once ended */
    struct annotations *annotations; /* likewise, and while no code uses memtrace.h */
    struct process_figures figures;  /* without the totals, which the accounts keep */
    struct accounts accounts;
    struct timeline timeline;
    VECTOR(struct ledger_finding) findings;
    named_totals_list scopes;
    VECTOR(struct ledger_adaptation) adaptations;

    struct observer observer;
    const struct event *event; /* that is being applied */
    uint64_t time_ns;          /* of the latest that has one */
    uint64_t last_id;          /* mappings count apart, since when libc maps depends on timing */
    uint64_t last_mapping_id;
    uint64_t inherited_id; /* the two above, at the fork */
    uint64_t inherited_mapping_id;
    uint64_t live_entries; /* heap blocks, each counted once even if it is a sample */
    uint32_t gaps;         /* places where events were dropped */
    uint64_t first_anonymous;
    uint64_t peak_anonymous;
    uint64_t peak_footprint;           /* the most memory that the traced calls can explain */
    uint64_t id_marks[GROWTH_SAMPLES]; /* the newest block's id at each sample */
    uint64_t next_sample_ns;
    bool history_is_gone;
    uint64_t start_ns;
    uint64_t end_ns;
    bool seen_all; /* every call since the process started */
    bool reached[LIMIT_COUNT];
    uint64_t misuses[MISUSE_COUNT];
};

/* From here on an unknown address proves nothing, nor does one that was closed before. */
void ledger_lose_track(struct ledger *ledger);
/* `labels` may be NULL. Past the limit, new sites share one without stack, scope or tags. */
uint32_t ledger_site_for(struct ledger *ledger, struct stack_id stack, enum storage storage,
                         const struct labels *labels);
struct ledger_thread *ledger_thread_for(struct ledger *ledger, uint32_t tid);

/* Only for what never changes in a site. accounts_present_site has the figures. */
static inline const struct site *ledger_site(const struct ledger *ledger, uint32_t index)
{
    return accounts_site(&ledger->accounts, index);
}

static inline struct labels ledger_labels(const struct ledger *ledger, uint32_t site)
{
    return label_store_get(&ledger->group->labels, ledger_site(ledger, site)->labels);
}

static inline const struct tally *ledger_tally(const struct ledger *ledger, enum storage storage)
{
    return &ledger->accounts.books[storage].totals.tally;
}

static inline bool ledger_knows_every_block(const struct ledger *ledger)
{
    return ledger->seen_all && !ledger->group->sampling.interval;
}

static inline bool ledger_is_observed(const struct ledger *ledger, enum occurrence_kind kind)
{
    return ledger->observer.kinds >> kind & 1;
}

static inline struct weight ledger_weigh(const struct ledger *ledger, const struct any_block *block)
{
    const struct sampling *sampling = &ledger->group->sampling;

    return sampling->interval ? estimate_weight(sampling, block->size, block->id)
                              : (struct weight){.blocks = 1, .bytes = block->size};
}

/* After a drop, an end may belong to a later call, so this one's stack and tags are not used. */
static inline struct open_resize ledger_end_resize(const struct ledger *ledger,
                                                   struct open_resize *open)
{
    struct open_resize begun = *open;

    *open = (struct open_resize){0};
    if (begun.gaps != ledger->gaps)
        begun.stack.value = begun.tags.value = 0;
    return begun;
}

/* blocks.c. A block that ends without a stack is not remembered as closed. */
struct weight ledger_count(struct ledger *ledger, const struct any_block *block);
struct weight ledger_uncount(struct ledger *ledger, const struct any_block *block,
                             struct stack_id stack, bool cancelled);
/* `block` may be NULL. */
void ledger_tell(const struct ledger *ledger, struct occurrence occurrence,
                 const struct any_block *block);

bool heap_find(const struct ledger *ledger, uint64_t address, struct any_block *found);
void heap_allocate(struct ledger *ledger, const struct event *event);
void heap_free(struct ledger *ledger, const struct event *event);
void heap_begin_realloc(struct ledger *ledger, const struct event *event);
void heap_end_realloc(struct ledger *ledger, const struct event *event);

void mapped_add(struct ledger *ledger, const struct event *event, struct stack_id stack);
void mapped_remove(struct ledger *ledger, uint64_t address, uint64_t size, uint64_t newest_id);
void mapped_move_break(struct ledger *ledger, const struct event *event);
void mapped_begin_remap(struct ledger *ledger, const struct event *event);
void mapped_end_remap(struct ledger *ledger, const struct event *event);

/* Takes the samples that are due by this time. */
void history_advance(struct ledger *ledger, uint64_t time_ns);
/* Drops the samples of a process that has ended too soon for a verdict. */
void history_settle(struct ledger *ledger);
uint64_t history_age_ns(const struct ledger *ledger, const struct site *site, uint64_t elapsed_ns);

/* Judges a free or realloc of an address where no block is live. */
void findings_judge_free(struct ledger *ledger, const struct event *event);

/* `block` may be NULL. */
void findings_record(struct ledger *ledger, struct ledger_finding finding,
                     const struct any_block *block);

void notes_describe(const struct ledger *ledger, string_list *notes);

/* All but the first two need `ledger->annotations`. */
void annotations_begin(struct ledger *ledger);
void annotations_apply(struct ledger *ledger, const struct event *event);
void annotations_note_birth(struct ledger *ledger, const struct any_block *block);
void annotations_note_end(struct ledger *ledger, const struct any_block *block,
                          struct stack_id stack, bool cancelled);
void annotations_note_realloc(struct ledger *ledger, uint64_t address, struct stack_id stack);
void annotations_note_reuse(struct ledger *ledger, uint64_t address, uint64_t size);
void annotations_end_thread(struct ledger *ledger, uint32_t tid);
/* In a forked child: the one thread that goes on. */
void annotations_keep_thread(struct ledger *ledger, uint32_t parent_tid, uint32_t tid);
void annotations_lose_track(struct ledger *ledger, bool dropped);
struct annotations *annotations_copy(struct annotations *annotations);
void annotations_destroy(struct annotations *annotations);
const char *scopes_innermost(const struct ledger *ledger, uint32_t tid);
bool scopes_has_escaped(const struct ledger *ledger, const struct any_block *block);
