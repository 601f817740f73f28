/* How the live bytes of a whole profile divide into lost, growing and steady. */
#pragma once

#include "analysis/grouping.h"

struct verdicts {
    struct scan_figures scan;
    struct scan_figures pool_scan;
    uint64_t growing_bytes;     /* heap and mapped */
    uint64_t gained_bytes;      /* by the growing sites, lost or not */
    uint64_t unexplained_bytes; /* by which resident memory has climbed beyond those */
    uint64_t file_gain_bytes;   /* and files in memory that are not mapped */
    uint64_t older_lost_bytes;
    uint64_t lost_mapped_bytes;
    double growth_variance; /* of the gained and the undecided bytes */
    uint64_t steady_bytes;
    uint64_t undecided_bytes; /* in sampled mode */
    size_t scanned_processes; /* whose lost bytes are known */
    size_t unscanned_processes;
    size_t never_scanned_processes; /* those of them without an earlier scan */
    uint64_t earlier_lost_bytes;    /* what earlier scans have found */
    uint64_t earlier_scan_ns;       /* when the latest of them was, or 0 */
    const char *scan_failure;       /* why one of those was not scanned, or NULL */
    bool scan_asked;                /* for one of those */
    const char *unread;             /* what may hold blocks that are called lost, or NULL */
    bool growth_known;              /* some process was traced long enough */
};

static inline uint64_t verdicts_lost_bytes(const struct verdicts *verdicts)
{
    return scan_leaked_bytes(&verdicts->scan) + verdicts->earlier_lost_bytes;
}

/* A program that was replaced by exec holds nothing any more, so only what it has lost counts. */
struct verdicts verdicts_of_profile(struct folding *folding, const struct profile *profile);

/* Whether its lost bytes are unknown, although it may have some. */
bool verdicts_lack_scan(const struct profile_process *process);
