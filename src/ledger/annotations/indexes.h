/*
 * Keeps the five records that follow each block, of the heap or of a pool, in step with its life.
 */
#pragma once

#include "ledger/annotations/closed.h"
#include "ledger/annotations/ignored.h"
#include "ledger/annotations/origins.h"
#include "ledger/annotations/scopes.h"
#include "ledger/annotations/ticks.h"

struct indexes {
    const struct journal *journal;
    struct ticks ticks;
    struct closed_ranges closed;
    struct scopes scopes;
    struct origins origins;
    struct ignored_blocks ignored;
};

struct indexes indexes_create(struct journal *journal);

void indexes_add(struct indexes *indexes, const struct any_block *block);
/* A block that ends without a stack is not remembered as closed. */
void indexes_remove(struct indexes *indexes, const struct any_block *block,
                    struct stack_id closed_at, bool cancelled);

/*
 * A pool's block moves in two steps. The place that it leaves counts as closed, since a pointer to
 * it is stale.
 */
void indexes_move_out(struct indexes *indexes, const struct any_block *block,
                      struct stack_id closed_at);
void indexes_move_in(struct indexes *indexes, const struct any_block *block);
/* For a block that has a new site. */
void indexes_update(struct indexes *indexes, const struct any_block *block);

void indexes_inherit(struct indexes *child, struct indexes *parent);
/* Frees all but the totals of the scopes. */
void indexes_settle(struct indexes *indexes);
void indexes_free(struct indexes *indexes);
