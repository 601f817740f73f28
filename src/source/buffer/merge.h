/*
 * Takes the lanes' records in the order of their numbers.
 *
 * A thread takes its number before its record is whole, so a number may be missing. That need not
 * be waited for: the thread has not gone on yet, and so no record that is there can depend on its
 * call. This holds for the numbers that had been taken before the lanes were looked at.
 */
#pragma once

#include "base/vector.h"
#include "wire/buffer.h"

enum {
    MERGE_BATCH = 64
};

/* The header is a copy that has been checked. The process can still change the words. */
struct merged_record {
    struct record header;
    const uint64_t *words;
    uint32_t lane;
};

struct merge_batch {
    struct merged_record records[MERGE_BATCH];
    size_t count;
};

struct merge {
    struct buffer *buffer;
    uint32_t backlog;
    uint32_t mark;
    bool is_spoilt; /* something has overwritten the buffer, and nothing more is taken */
    uint64_t taken; /* the records with a number so far */
    uint64_t read_chunks;

    uint32_t begun_lanes; /* as the buffer last had it */
    uint32_t given;
    uint64_t bound;         /* for which the heap was made, or 0 */
    uint64_t last_of_round; /* the count of chunks at which a round ends anyway */
    VECTOR(struct merged_lane *) lanes;
    VECTOR(struct merged_lane *) heap;
    VECTOR(uint32_t) finished; /* chunks that the last batch may point into */
    uint64_t is_known[BUFFER_LANES / 64];
};

/* For a buffer that is all zeros. The struct must be zeroed, or have been freed. */
void merge_begin(struct merge *merge, struct buffer *buffer, uint32_t backlog, uint32_t epoch);
/* The number after those that have been taken so far. */
uint64_t merge_mark(struct merge *merge);
/*
 * Gives back what the last batch has used, and fills in the next. Returns false once there is none
 * from before `bound`. A change of the loader's list is the last of its batch.
 */
bool merge_take(struct merge *merge, uint64_t bound, struct merge_batch *batch);
/* Whether it has got as far as this number in the lane. */
bool merge_has_taken(const struct merge *merge, uint32_t lane, uint64_t order);
void merge_free(struct merge *merge);
