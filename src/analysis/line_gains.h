/* What each line of a process has gained, while balance.h works out how much of that is growth. */
#pragma once

#include "analysis/grouping.h"

struct line_gain {
    const struct site_group *group;
    enum storage storage;  /* Python's objects count as STORAGE_MALLOC */
    double bytes;          /* since the first sample, and not below 0 */
    double late_bytes;     /* the same for the second half */
    double blocks;         /* that go with `bytes` */
    double resident_share; /* of its live bytes; 1 if that is unknown */

    /* The verdict so far */
    enum growth_cause cause;
    double grown_bytes;
    double grown_late_bytes;
};

struct line_gains {
    const struct profile_process *process;
    uint64_t sample_interval; /* 0 in exact mode */
    struct ranking ranking;
    VECTOR(struct line_gain) lines; /* one for each group of the ranking */

    /* Of resident memory. Only the first can be below 0. */
    double resident_bytes;
    double resident_late_bytes;
    bool resident_climbs;
};

/* The process must have its course. Each line starts with the verdict of the rule. */
struct line_gains line_gains_take(struct folding *folding, const struct profile *profile,
                                  const struct profile_process *process);
/* Shares out each verdict that has a cause among the line's sites. */
void line_gains_settle(const struct line_gains *gains, struct profile_process *process);
void line_gains_free(struct line_gains *gains);

/* From now on, this much of the line's gain is growth. */
void line_gain_limit(struct line_gain *line, enum growth_cause cause, double bytes);
