/*
 * The errors that were found in one process. Those with the same kind, stacks and labels are one.
 */
#pragma once

#include "base/interner.h"
#include "model/event.h"
#include "model/figures.h"
#include "model/listed_block.h"

struct journal;

struct ledger_finding {
    struct finding_figures figures;
    struct stack_id stack;
    struct stack_id allocated_at;
    struct stack_id freed_at;
};

/* The owner sets the journal, and zeroes the rest. */
struct findings {
    struct journal *journal;
    VECTOR(struct ledger_finding) list;
    struct interner keys; /* in the order of the list */
};

/* Completes the finding from `block`, which may be NULL, and tells the journal's observer. */
void findings_record(struct findings *findings, struct ledger_finding finding,
                     const struct any_block *block);

/* Frees all but the list, for when nothing more will be recorded. */
void findings_settle(struct findings *findings);
void findings_free(struct findings *findings);
