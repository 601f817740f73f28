/* What a ledger hands out for a report. */
#pragma once

#include "base/arena.h"
#include "ledger/annotations/adaptations.h"
#include "ledger/heap/findings.h"
#include "model/figures.h"
#include "model/growth.h"
#include "model/timeline.h"

struct history;
struct journal;

struct ledger_site {
    struct stack_id stack;
    enum storage storage;
    struct labels labels;
    struct site_figures figures;
    uint32_t id;                          /* as in a listed block */
    uint64_t age_ns;                      /* of its average live block, roughly */
    const struct growth_history *history; /* the summary's own; NULL if all zeros */
    enum call_kind allocated_by;
};

/* A copy of a ledger's state. Its cost is per site, not per block. */
struct ledger_summary {
    struct process_figures figures;
    struct resident_course course;
    named_totals_list pools;
    bool has_objects; /* one of those is Python's own */
    named_totals_list scopes;
    ledger_adaptation_list adaptations;
    VECTOR(struct ledger_site) sites;
    struct arena histories;
    VECTOR(struct ledger_finding) findings;
    timeline_points timeline;
    size_classes sizes;
    string_list notes;
};

/*
 * A summary with what these two know: the figures, sites, pools and sizes, and the limits reached.
 */
struct ledger_summary summary_create(const struct journal *journal, const struct history *history,
                                     uint64_t now_ns);
void ledger_summary_free(struct ledger_summary *summary);
