/* The inside of a ledger, for the files of this folder. */
#pragma once

#include "base/interner.h"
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
    LIMIT_COUNT,
};

/* A realloc or mremap that has not returned yet. */
struct open_resize {
    uint64_t address; /* 0 if there is none */
    uint64_t size;
    uint64_t id; /* realloc: of the old block. mremap: of the newest mapping so far. */
    struct stack_id stack;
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
    struct word_map threads;
    struct interner finding_keys;
    uint64_t search_credit; /* table entries that bad frees may still have searched */
};

struct ledger {
    struct ledger_group *group;
    struct ledger_tables *tables; /* NULL once ended */
    struct accounts accounts;
    struct timeline timeline;
    VECTOR(struct ledger_finding) findings;
    uint64_t last_id; /* mappings count apart, since when libc maps depends on timing */
    uint64_t last_mapping_id;
    uint64_t live_entries; /* heap blocks, each counted once even if it is a sample */
    uint64_t dropped_events;
    uint64_t untracked_frees;
    uint64_t rss_bytes;
    uint64_t first_anonymous;
    uint64_t peak_anonymous;
    uint64_t peak_footprint; /* the most memory that the traced calls can explain */
    struct growth_clock clock;
    uint64_t id_marks[GROWTH_SAMPLES]; /* the newest block's id at each sample */
    uint64_t next_sample_ns;
    bool history_is_gone;
    uint64_t start_ns;
    uint64_t end_ns;
    bool seen_all; /* every call since the process started */
    bool reached[LIMIT_COUNT];
};

/* From here on an unknown address proves nothing, nor does one that was closed before. */
void ledger_lose_track(struct ledger *ledger);
uint32_t ledger_site_for(struct ledger *ledger, struct stack_id stack, enum storage storage);
struct ledger_thread *ledger_thread_for(struct ledger *ledger, uint32_t tid);

void heap_allocate(struct ledger *ledger, const struct event *event, struct stack_id stack);
void heap_free(struct ledger *ledger, const struct event *event);
void heap_begin_realloc(struct ledger *ledger, const struct event *event);
void heap_end_realloc(struct ledger *ledger, const struct event *event);

void mapped_add(struct ledger *ledger, const struct event *event, struct stack_id stack);
void mapped_remove(struct ledger *ledger, uint64_t address, uint64_t size, uint64_t newest_id);
void mapped_begin_remap(struct ledger *ledger, const struct event *event);
void mapped_end_remap(struct ledger *ledger, const struct event *event);

/* Takes the samples that are due by this time. */
void history_advance(struct ledger *ledger, uint64_t time_ns);
/* Drops the samples of a process that has ended too soon for a verdict. */
void history_settle(struct ledger *ledger);
uint64_t history_age_ns(const struct ledger *ledger, const struct site *site, uint64_t elapsed_ns);

/* Judges a free or realloc of an address where no block is live. */
void findings_judge_free(struct ledger *ledger, const struct event *event);
