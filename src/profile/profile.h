/*
 * profile/ has the result of a run: everything known at one moment, with names in place of
 * addresses. A profile needs no process and no binary. The dump is its JSON form, and every report
 * is made from it.
 *
 * A profile borrows nothing. Whatever it points to, it owns alone or has a counted share in, so it
 * may outlive whatever made it and pass to another thread.
 */
#pragma once

#include <time.h>

#include "base/interner.h"
#include "model/estimate.h"
#include "model/figures.h"
#include "model/frame_kind.h"
#include "model/graph.h"
#include "model/growth.h"
#include "model/heap_call.h"
#include "model/process_facts.h"
#include "model/resident.h"
#include "model/timeline.h"
#include "profile/name_store.h"

/* What is unknown is NULL or 0. Equal strings are the same pointer. */
struct profile_frame {
    const char *function;
    const char *file;
    uint32_t line;
    bool inlined;
    enum frame_kind kind : 8;
    const char *module;
    const char *build_id;
    uint64_t offset;
    time_t module_time; /* when the module was written */
    const char *symbol; /* the mangled name of a function that was not inlined */
};

/* Indexes into the profile's frames, innermost first. `frames` is NULL where there is no stack. */
struct profile_stack {
    const uint32_t *frames;
    uint32_t depth;
    bool complete;
    bool is_announced; /* it ends in a call of memtrace_alloc */
};

/* How a site's blocks are reached. Sites are indexes into those of the process. */
struct profile_holder {
    enum root_kind root;
    const char *name; /* of a global */
    uint32_t tid;
    const uint32_t *sites; /* on the way, from the root on */
    uint32_t site_count;
    bool shortened;
};

struct profile_site {
    struct profile_stack stack;
    uint32_t number; /* from 1, across the processes of a dump that was read */
    uint32_t id;     /* in its ledger, so the same in each profile of a run; no dump has it */
    enum storage storage;
    enum call_kind allocated_by;
    struct labels labels;
    struct site_figures figures;
    const struct growth_history *history; /* NULL for all zeros */
    uint64_t age_ns;
    bool suppressed;
    bool is_of_objects; /* of Python's pool, which the views count as a part of the heap */
    struct site_residence residence;
    struct settled_growth settled;

    /* From a scan. An earlier one leaves only what it has found lost, and the rest unjudged. */
    struct scan_figures scan;
    struct amount holds; /* the indirect blocks that its lost ones lead */
    const struct profile_holder *holder;
    uint64_t type_blocks; /* set if its type is the commonest C++ class, and not a tag */
};

struct profile_holding {
    uint32_t holder;
    uint32_t held;
    struct amount amount;
};

/* What a heap snapshot is made from. It is not part of the dump. */
struct profile_graph {
    struct heap_graph *blocks;     /* a share in the scan's graph; NULL unless it was asked for */
    const uint32_t *site_indexes;  /* for the site of a listed block, its index in the process */
    const char *const *type_names; /* for each of the scan's types */
};

struct profile_finding {
    struct finding_figures figures;
    struct profile_stack stack;
    struct profile_stack allocated_at;
    struct profile_stack freed_at;
};

struct profile_adaptation {
    struct adaptation_figures figures;
    struct profile_stack stack;
};

/* The heap blocks of one size and type that no trace has seen allocated. */
struct profile_older {
    uint64_t size;    /* as the allocator has rounded it */
    const char *type; /* may be NULL */
    struct amount amount;
    uint64_t pinned_bytes;
    struct scan_figures scan;
    const struct profile_holder *holder; /* without sites */
    uint32_t resembles;                  /* the index of a site plus one, or 0 */
};

struct profile_older_blocks {
    bool is_known;
    bool is_of_start; /* some may have been freed since */
    bool is_scanned;
    VECTOR(struct profile_older) classes; /* largest first */
};

struct profile_process {
    struct process_facts facts;
    uint32_t number; /* its id in a stream */
    struct process_figures figures;
    named_totals_list pools;
    named_totals_list scopes;
    VECTOR(struct profile_adaptation) adaptations;
    VECTOR(struct profile_site) sites;
    VECTOR(struct profile_finding) findings;
    timeline_points timeline;
    size_classes sizes;
    bool scanned;
    VECTOR(struct profile_holding) holdings;
    struct profile_graph graph;
    struct {
        struct resident start; /* known only after an attach */
        struct resident end;
        resident_points timeline; /* older dumps lack it */
    } resident;
    struct profile_older_blocks older;
    const struct resident_course *course; /* only until growth has been settled; may be NULL */
};

struct profile {
    const char *started_at; /* ISO 8601, in UTC */
    uint64_t duration_ns;
    uint64_t peak_bytes;
    bool is_peak_of_part;     /* it has joined several traces, and has only their highest peak */
    uint64_t sample_interval; /* 0 in exact mode */
    bool is_inspection;       /* nothing was traced */
    const char *filter;       /* which sites are left, in words, or NULL for all */
    const char *folder;       /* in which a command was launched, or NULL */
    string_list unchosen;     /* the programs that --only and --skip have left out */
    bool lacks_chosen;        /* a program that they ask for has not run; no dump has this */
    string_list notes;
    string_list unused_suppressions;
    skipped_list skipped;
    VECTOR(struct profile_frame) frames;
    VECTOR(struct profile_process) processes;

    /* Each string, stack, history and holder above lies in one of these. */
    struct interner strings;
    struct arena arena;
    struct name_store *names; /* shared with the other profiles of its run; may be NULL */
};

extern const char *const storage_names[STORAGE_COUNT];
extern const char *const frame_kind_names[FRAME_KIND_COUNT];
extern const char *const sampler_names[SAMPLER_COUNT];
extern const char *const reachability_names[REACH_COUNT];
extern const char *const finding_kind_names[FINDING_KIND_COUNT];

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
void profile_process_free(struct profile_process *process);
void profile_number_sites(struct profile *profile);

/* Gives the note to each process that has a site with a frame in `module`. */
void profile_note_module(struct profile *profile, const char *module, const char *note);

/* Also sets the time of the start, on the assumption that the run ends now. */
void profile_set_duration(struct profile *profile, uint64_t duration_ns);

/*
 * The copy has facts and lists of its own, and no graph. Its strings and stacks are still the
 * original's, so the profile that gets it must either copy those or share their store.
 */
struct profile_process profile_process_copy(const struct profile_process *process);
/* Replaces each name that the program has given through memtrace.h by its copy in `strings`. */
void profile_process_intern_labels(struct profile_process *process, struct interner *strings);

/* Marks the stacks of the pools' sites, and sets the totals of their storage classes. */
void profile_process_note_pools(struct profile_process *process);
/* The sum of those totals. */
struct totals profile_process_pools(const struct profile_process *process);
/* The totals of Python's objects, which are all 0 if it has none. */
struct totals profile_process_objects(const struct profile_process *process);
/* The blocks of malloc and those objects together. */
struct tally profile_process_heap(const struct profile_process *process);
/* The sum over all of its processes. */
struct process_figures profile_sum_figures(const struct profile *profile);

/* The peak of the site's heap, mapped total or pool. */
uint64_t profile_site_peak(const struct profile_process *process, const struct profile_site *site);

/* Whether it is in some operator new or operator delete. */
bool profile_frame_is_operator(const struct profile_frame *frame);
/* When the run began, or 0 if that is unknown. */
time_t profile_start_time(const struct profile *profile);
/* The sum of the verdicts of its heap's sites. */
struct scan_figures profile_process_scan(const struct profile_process *process);
/* The same for one of its pools, or for all if `pool` is NULL. */
struct scan_figures profile_process_pool_scan(const struct profile_process *process,
                                              const char *pool);
/* The same for its older blocks. */
struct scan_figures profile_process_older_scan(const struct profile_process *process);
/* By the rule, unless comparing it with resident memory has settled it otherwise. */
struct growth profile_site_growth(const struct profile_process *process,
                                  const struct profile_site *site);

/* The bytes for each second that it adds to the growth of its line, if that is growing. */
uint64_t profile_site_rate(const struct profile_process *process, const struct profile_site *site);

/* Whether a scan has told what is lost. After a drop it cannot: a freed block would look lost. */
static inline bool profile_process_knows_lost(const struct profile_process *process)
{
    return process->scanned && !process->figures.dropped_events;
}

/* Whether it is of malloc or of Python's objects, whose blocks do not lie in each other. */
static inline bool profile_site_is_of_heap(const struct profile_site *site)
{
    return site->storage == STORAGE_MALLOC || site->is_of_objects;
}

/* Whether its blocks may lie in those of other sites. */
static inline bool profile_site_is_nested(const struct profile_site *site)
{
    return storage_is_pool(site->storage) && !site->is_of_objects;
}

/* The stack that has the mistake. For blocks that have escaped, that is where they were made. */
static inline const struct profile_stack *
profile_finding_stack(const struct profile_finding *finding)
{
    return finding->figures.kind == FINDING_ESCAPED ? &finding->allocated_at : &finding->stack;
}

static inline const struct profile_frame *
profile_frame_at(const struct profile *profile, const struct profile_stack *stack, size_t depth)
{
    return &profile->frames.items[stack->frames[depth]];
}
