/*
 * Follows a process's resident memory beside what its traced calls hold, so that the two can be
 * compared. It starts zeroed.
 */
#pragma once

#include "ledger/heap/journal.h"

enum {
    FOOTPRINT_MAX_TOUCHES = 1 << 15 /* then every other one goes, and the rest count double */
};

struct footprint {
    uint64_t first_anonymous; /* resident bytes that no file backs */
    uint64_t peak_anonymous;
    uint64_t peak_explained;

    struct resident_course *course; /* NULL while no reading has been sampled */
    uint64_t data_bytes;            /* as last read */
    uint64_t file_bytes;
    uint64_t samples; /* that the course has had */

    /* Since the last time that the traced bytes have kept up with resident memory */
    uint64_t mark_ns;
    uint64_t data_at_mark;
    uint64_t traced_at_mark;
    unsigned unseen_rises;
    bool grows_unseen;

    touch_list touches;
    uint64_t touches_offered;
    unsigned thinnings;
};

void footprint_note_resident(struct footprint *footprint, const struct journal *journal,
                             const struct event *event);
/* For whenever the journal's live bytes may have grown. */
void footprint_note_traced(struct footprint *footprint, const struct journal *journal);
void footprint_note_touch(struct footprint *footprint, const struct event *event);
/* With as many samples as the sites have. */
struct resident_course footprint_course(const struct footprint *footprint,
                                        const struct journal *journal);
/* Adds a note if much of the growth is unexplained. */
void footprint_describe(const struct footprint *footprint, const struct sampling *sampling,
                        string_list *notes);
void footprint_free(struct footprint *footprint);
