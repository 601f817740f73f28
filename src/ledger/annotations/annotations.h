/*
 * ledger/annotations/ accounts for the calls of memtrace.h: scopes, pools, tags, uses and ticks. It
 * observes ledger/heap/, which never calls it. Its files are in three layers below this header, and
 * each uses only those before it:
 *
 * - Basics: layers, misuses, texts, threads and pool_table.
 * - What follows each block of the heap or of a pool: closed, ignored, origins, scopes and ticks,
 *   which indexes keeps in step.
 * - The handlers of calls that make, label or copy blocks: pools, client_pools, tags and
 *   adaptations.
 *
 * It records pools' blocks and its findings in the journal and the findings of the heap half. Its
 * one change to that half's tables is the new site of a tagged block.
 */
#pragma once

#include "ledger/annotations/adaptations.h"
#include "ledger/heap/findings.h"
#include "ledger/heap/heap_blocks.h"
#include "ledger/heap/mappings.h"

struct annotations;

/* All three are borrowed. The blocks and the mappings may go after annotations_settle. */
struct annotations *annotations_create(struct heap_blocks *blocks, struct mappings *mappings,
                                       struct findings *findings);
/* Gives the new annotations of a forked child what its parent's hold. */
void annotations_inherit(struct annotations *child, struct annotations *parent);
/* Frees all but what annotations_summarize needs, for when the process has ended. */
void annotations_settle(struct annotations *annotations);
void annotations_destroy(struct annotations *annotations);

/* For EVENT_ANNOTATED, EVENT_BATCHED, EVENT_BATCH_CUT and EVENT_REQUESTS_MISSED. */
void annotations_apply(struct annotations *annotations, const struct event *event);
/* Catches up with what an event has done to the heap. */
void annotations_follow(struct annotations *annotations, const struct heap_changes *changes);
void annotations_end_thread(struct annotations *annotations, uint32_t tid);
/* In a forked child, only the thread that forked goes on, and it has a new id. */
void annotations_keep_thread(struct annotations *annotations, uint32_t parent_tid, uint32_t tid);
/* Calls may have gone unseen. If events were dropped, calls of memtrace.h may be among them. */
void annotations_lose_track(struct annotations *annotations, bool dropped);

/* The innermost scope of a thread, or NULL. */
const char *annotations_scope(const struct annotations *annotations, uint32_t tid);
/* The innermost block of any pool that starts at `address`, or NULL. */
const struct any_block *annotations_pool_block(const struct annotations *annotations,
                                               uint64_t address);
/* Whether a live block has been reported for outliving its scope. */
bool annotations_has_escaped(const struct annotations *annotations, const struct any_block *block);

bool annotations_is_ignored(const struct annotations *annotations, uint64_t block_id);
/* False once a call of a pool could not be followed, so that a block may only seem to be live. */
bool annotations_know_pools(const struct annotations *annotations);

/* Lists them in order of address, and outer ones first. */
void annotations_list_pool_blocks(const struct annotations *annotations, any_block_list *blocks);
/* Appends to the three lists. The notes tell of misused calls. */
void annotations_summarize(const struct annotations *annotations, named_totals_list *scopes,
                           ledger_adaptation_list *adaptations, string_list *notes);
