/* Follows the profiles of one run, and works out what is happening now: rates and recent growth. */
#pragma once

#include "analysis/coverage.h"
#include "analysis/grouping.h"

/* What an entry has done lately. */
struct movement {
    int64_t bytes_per_second; /* over the last few seconds, unless resident memory says otherwise */
    uint64_t allocations_per_second;
    int64_t bytes_since;         /* the change since the baseline */
    uint64_t lost_bytes;         /* at the last scan */
    double allocations_per_tick; /* in the ticks that ended last */
    double frees_per_tick;
};

struct activity_row {
    uint64_t id; /* the same in each update */
    const struct profile_process *process;
    struct site_group group;
    const char *name;
    char *place;
    struct movement movement;
};

struct activity_process {
    uint64_t id;
    const struct profile_process *process;
    struct movement movement;
    double overhead; /* as a share of one core */
    bool knows_resident_change;
    int64_t resident_change; /* since the baseline, or else since the trace of it began */
};

enum {
    ACTIVITY_SAMPLES = 20
};

struct activity {
    const struct folding_options *options;
    enum grouping grouping;
    struct profile *profile; /* NULL before the first update */
    struct folding *folding;

    /* Of the running processes, or if there is none, of those that ended. Largest first. */
    VECTOR(struct activity_process) processes;
    VECTOR(struct activity_row) rows;
    struct process_figures sum;
    uint64_t allocations_per_second;
    uint64_t lost_bytes;
    uint64_t dropped_events;
    uint64_t object_bytes; /* the part of the pooled bytes that is Python's */
    uint64_t findings;
    struct tick_totals ticks; /* of the process that has run the most ticks */
    double overhead;
    uint64_t overhead_ns; /* since the last update, and the CPU time that it is a part of */
    uint64_t cpu_ns;
    uint64_t heap_samples[ACTIVITY_SAMPLES]; /* oldest first */

    uint64_t baseline_ns; /* when the baseline was marked, or 0 */
    uint64_t scan_ns;     /* when the last scan was, or 0 */
    struct activity_past *past;
};

struct activity *activity_create(const struct folding_options *options, enum grouping grouping);
void activity_destroy(struct activity *activity);

/* Takes the profile over. Its frames must have the indexes that they had in the last one. */
void activity_update(struct activity *activity, struct profile *profile);
/* Marks the present as the baseline. */
void activity_mark(struct activity *activity);

/* The row's sites, largest first. */
typedef VECTOR(const struct profile_site *) site_list;
site_list activity_sites(struct activity *activity, const struct activity_row *row);
