/* The live blocks and the totals of each scope, and the blocks that escape one by outliving it. */
#pragma once

#include "base/word_map.h"
#include "ledger/heap/findings.h"
#include "ledger/heap/journal.h"

/* The owner sets the journal, and zeroes the rest. Names are those of the label store. */
struct scopes {
    const struct journal *journal;
    named_totals_list totals;
    VECTOR(struct scope) members; /* in the same order */
    WORD_MAP(struct scope_index) by_name;
    uint64_t last_excused_id; /* blocks up to this one may have ended unseen */
};

/* Adds the scope if it is new. */
void scopes_declare(struct scopes *scopes, const char *name);
/*
 * Records a finding for each live block of the scope, but for none twice. Returns whether there is
 * such a scope. `name` may be NULL.
 */
bool scopes_close(struct scopes *scopes, const char *name, struct stack_id stack,
                  struct findings *findings);

/* A block's scope is a label of its site. These pass over a block that has none. */
void scopes_add(struct scopes *scopes, const struct any_block *block);
void scopes_subtract(struct scopes *scopes, const struct any_block *block, bool cancelled);
/* For a block that has moved, or has a new site. */
void scopes_update(struct scopes *scopes, const struct any_block *block);
bool scopes_has_escaped(const struct scopes *scopes, const struct any_block *block);

/* Frees may have gone unseen, so no block that is live now will count as escaped. */
void scopes_excuse_live_blocks(struct scopes *scopes);

void scopes_inherit(struct scopes *child, struct scopes *parent);
/* Frees all but the totals. */
void scopes_settle(struct scopes *scopes);
void scopes_free(struct scopes *scopes);
