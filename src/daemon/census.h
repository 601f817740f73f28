/* The resident memory of every process, read without a probe. A zeroed census is empty. */
#pragma once

#include "base/word_map.h"
#include "daemon/rise.h"

enum {
    CENSUS_LIMIT = 1 << 16
};

struct counted_process {
    uint64_t pid;
    int statm;             /* stays open, which makes a reading cheap and tells of pid reuse */
    uint64_t code_pages;   /* which change at an exec */
    uint64_t backed_bytes; /* statm's sum of shared memory and the pages of files */
    uint64_t shared_bytes; /* the first of those, as of the last change in that sum */
    /* They are judged apart, so that swings of the one do not hide a slow leak in the other. */
    struct rise anonymous;
    struct rise shared;
    struct gain gain; /* the faster one at the latest reading */
    bool gains_shared;
    bool has_gate;
    bool is_newly_gated; /* at the latest reading */

    /* For the caller */
    uint64_t next_case_ns; /* until then, the census does not look for a gain in shared memory */
    uint32_t cases;
};

struct census {
    WORD_MAP(struct counted_process) processes;
    uint32_t last_pid;
    size_t count;       /* without kernel threads */
    bool has_lost_some; /* whose pids may be in use again */
    bool reached_limit;
};

/* Leaves out pid 1 and memtrace itself. */
void census_take(struct census *census, uint64_t least_growth);
void census_free(struct census *census);

/* The census itself misses an exec of the same program. */
void census_note_exec(struct census *census, uint32_t pid);

static inline struct counted_process *census_next(const struct census *census, size_t *cursor)
{
    return word_map_next(&census->processes, cursor);
}
