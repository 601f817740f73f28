/* Turns the buffer's records into calls of the host. */
#pragma once

#include "source/buffer/lane_stacks.h"
#include "source/buffer/waiters.h"
#include "source/translation.h"

struct reader {
    /* The caller sets these, and zeroes the rest. */
    const struct source_host *host;
    void *process;
    struct address_space *space;
    struct pool_sampling pools;
    uint32_t pid;
    bool is_in_namespace; /* the gate knows its threads by other ids than memtrace does */
    bool has_custom;      /* --allocator names one of its functions */

    struct merge merge;
    struct rule_copy rules;
    struct lane_stacks stacks;
    struct read_lane *lanes[BUFFER_LANES];
    WORD_MAP(struct outer_tid) outer_tids;
    word_set remapping_threads;
    struct waiters waiters;
    struct library_change change;
    bool has_change; /* for the caller to give to the host, which may then close the reader */
    bool has_taught; /* a thread has waited for rules; the caller clears this */
    uint32_t drops_passed;
    uint64_t drops_counted;
    uint64_t delivered_mark;
    uint64_t begun_ns;
    uint64_t marked_ns;
    uint64_t latest_ns;
    uint64_t noted_ns;
    uint64_t noted_order;
    uint64_t met_threads;
};

/* For a buffer that is all zeros. Calling it again starts afresh. */
void reader_begin(struct reader *reader, struct buffer *buffer, uint32_t backlog, uint32_t epoch);
/* The place after everything that has happened so far. */
uint64_t reader_mark(struct reader *reader);
/* Later calls get later times than now, although the gate's clock is coarse. */
void reader_note_time(struct reader *reader);
/* Gives the host a few events from before `mark`, and returns whether to call it again. */
bool reader_deliver(struct reader *reader, uint64_t mark);
/* For one that `has_change`. The caller frees the list. */
struct library_change reader_take_change(struct reader *reader);
/* Counts the drops that no record has told of yet. Their gaps are still marked where they lie. */
void reader_count_drops(struct reader *reader);
void reader_send_gap(struct reader *reader, uint64_t lost);
void reader_free(struct reader *reader);
