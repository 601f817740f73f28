/*
 * Compares a process's resident memory with what its traced calls explain, to notice an allocator
 * that is not traced. It starts zeroed.
 */
#pragma once

#include "ledger/heap/journal.h"

struct footprint {
    uint64_t first_anonymous; /* resident bytes that no file backs */
    uint64_t peak_anonymous;
    uint64_t peak_explained;
};

void footprint_note_resident(struct footprint *footprint, uint64_t anonymous_bytes);
/* For whenever the journal's live bytes may have grown. */
void footprint_note_traced(struct footprint *footprint, const struct journal *journal);
/* Adds a note if much of the growth is unexplained. */
void footprint_describe(const struct footprint *footprint, const struct sampling *sampling,
                        string_list *notes);
