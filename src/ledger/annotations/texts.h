/*
 * Turns the strings in a call of memtrace.h into labels of the run, and counts what is wrong with
 * them. Equal strings give the same pointer.
 */
#pragma once

#include "ledger/annotations/misuses.h"
#include "ledger/heap/journal.h"

/* For a pool or a scope. NULL if the name is missing, unreadable or past the limit of names. */
const char *texts_store_name(struct journal *journal, struct misuses *misuses,
                             struct annotation_text text);
/* NULL if the tag is missing or unreadable. All tags past the limit share one text. */
const char *texts_store_tag(struct journal *journal, struct misuses *misuses,
                            struct annotation_text text);
