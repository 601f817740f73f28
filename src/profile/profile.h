/*
 * A profile: everything known at one moment of a run, with names in place of addresses. It needs no
 * process and no binary. The dump is its JSON form, and every report is made from it.
 */
#pragma once

#include <time.h>

#include "base/interner.h"
#include "ledger/figures.h"
#include "ledger/process_facts.h"
#include "ledger/timeline.h"

/* What is unknown is NULL or 0. Equal strings are the same pointer. */
struct profile_frame {
    const char *function;
    const char *file;
    uint32_t line;
    bool inlined;
    const char *module;
    const char *build_id;
    uint64_t offset;
    time_t module_time; /* when the module was written */
};

/* Indexes into the profile's frames, innermost first. `frames` is NULL where there is no stack. */
struct profile_stack {
    const uint32_t *frames;
    uint32_t depth;
    bool complete;
};

struct profile_site {
    struct profile_stack stack;
    enum storage storage;
    struct site_figures figures;
};

struct profile_finding {
    struct finding_figures figures;
    struct profile_stack stack;
    struct profile_stack allocated_at;
    struct profile_stack freed_at;
};

struct profile_process {
    struct process_facts facts;
    uint64_t dropped_events;
    uint64_t untracked_frees;
    uint64_t rss_bytes;
    struct totals totals[STORAGE_COUNT];
    VECTOR(struct profile_site) sites;
    VECTOR(struct profile_finding) findings;
    timeline_points timeline;
};

struct profile {
    const char *started_at; /* ISO 8601, in UTC */
    uint64_t duration_ns;
    uint64_t peak_bytes;
    string_list notes;
    VECTOR(struct profile_frame) frames;
    VECTOR(struct profile_process) processes;

    struct interner strings;
    struct arena stack_frames;
};

extern const char *const storage_names[STORAGE_COUNT];
extern const char *const finding_kind_names[FINDING_KIND_COUNT];

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

static inline const struct profile_frame *
profile_frame_at(const struct profile *profile, const struct profile_stack *stack, size_t depth)
{
    return &profile->frames.items[stack->frames[depth]];
}
