/*
 * The numeric fields of a process and of a site. Each row declares a member of a struct, and drives
 * the dump's writer and reader, the sums, and the stream's test for a change. A new field therefore
 * needs only the code that produces it, a row here, and a line in docs/dump.md.
 *
 * A row is FIELD(member, key in the dump, enum field_kind, enum field_presence). The rows are in
 * the dump's order. A table has one section for each struct that its fields lie in.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */

/* The table of a process. This section is what capture/ measures, in struct process_facts. */
#define FACT_FIELDS(FIELD)                                                                         \
    FIELD(start_ns,          "start_ns",            KIND_MOMENT,   PUT_ALWAYS)                     \
    FIELD(end_ns,            "end_ns",              KIND_PRESENT,  PUT_ALWAYS)                     \
    /* What the probes have cost it, as estimated. */                                              \
    FIELD(overhead_ns,       "overhead_ns",         KIND_AMOUNT,   PUT_ALWAYS)                     \
    /* Its CPU time while it was traced, with that cost. */                                        \
    FIELD(cpu_ns,            "cpu_ns",              KIND_AMOUNT,   PUT_UNLESS_ZERO)

/*
 * What the ledger and the later stages measure, in struct process_figures. An INNER row describes a
 * member that a nested struct declares.
 */
#define PROCESS_FIELDS(FIELD, INNER)                                                               \
    FIELD(dropped_events,    "dropped_events",      KIND_AMOUNT,   PUT_ALWAYS)                     \
    FIELD(untracked_frees,   "untracked_frees",     KIND_AMOUNT,   PUT_ALWAYS)                     \
    FIELD(rss_bytes,         "rss_bytes",           KIND_AMOUNT,   PUT_NULL_FOR_ZERO)              \
    /* The live bytes of the sites that a filter has left out. */                                  \
    FIELD(hidden_bytes,      "hidden_bytes",        KIND_AMOUNT,   PUT_UNLESS_ZERO)                \
    /* The findings that a suppression has taken out of its list. */                               \
    FIELD(suppressed_findings, "suppressed_findings", KIND_AMOUNT, PUT_UNLESS_ZERO)                \
    /* The pools whose calls could not all be seen, and which have no blocks for that reason. */   \
    FIELD(unseen_pools,      "unseen_pools",        KIND_AMOUNT,   PUT_UNLESS_ZERO)                \
    INNER(clock.interval_ns, "history_interval_ns", KIND_INTERVAL, PUT_ALWAYS)                     \
    /* What resident memory has gained beyond the growing sites, if that keeps climbing. */        \
    FIELD(unexplained_bytes, "unexplained_bytes",   KIND_LIVE,     PUT_UNLESS_ZERO)                \
    /* The same for the memfd and tmpfs files that it has open, and has not mapped. */             \
    FIELD(file_gain_bytes,   "file_gain_bytes",     KIND_LIVE,     PUT_UNLESS_ZERO)                \
    /* How long it had been traced at its last scan, if it has run on since. */                    \
    FIELD(earlier_scan_ns,   "earlier_scan_ns",     KIND_OWN,      PUT_UNLESS_ZERO)                \
    FIELD(pause_ns,          "scan_pause_ns",       KIND_AMOUNT,   PUT_NULL_FOR_ZERO)

/* What struct totals has besides its tally. */
#define PEAK_FIELDS(FIELD)                                                                         \
    FIELD(peak_bytes,        "peak_bytes",          KIND_LIVE,     PUT_ALWAYS)                     \
    FIELD(peak_time_ns,      "peak_time_ns",        KIND_MOMENT,   PUT_ALWAYS)

/* The members of struct tick_totals. */
#define PROCESS_TICK_FIELDS(FIELD)                                                                 \
    FIELD(ended,             "count",               KIND_OWN,      PUT_ALWAYS)                     \
    /* The number of the first tick with the most allocations, or 0. */                            \
    FIELD(worst,             "worst",               KIND_OWN,      PUT_NULL_FOR_ZERO)              \
    FIELD(worst_allocations, "worst_allocations",   KIND_OWN,      PUT_ALWAYS)                     \
    FIELD(worst_frees,       "worst_frees",         KIND_OWN,      PUT_ALWAYS)

/* The table of a site. This section is struct tally, which the totals of a process have too. */
#define TALLY_FIELDS(FIELD)                                                                        \
    FIELD(allocations,       "allocations",         KIND_AMOUNT,   PUT_ALWAYS)                     \
    FIELD(frees,             "frees",               KIND_AMOUNT,   PUT_ALWAYS)                     \
    FIELD(allocated_bytes,   "allocated_bytes",     KIND_AMOUNT,   PUT_ALWAYS)                     \
    FIELD(live_blocks,       "live_blocks",         KIND_LIVE,     PUT_ALWAYS)                     \
    FIELD(live_bytes,        "live_bytes",          KIND_LIVE,     PUT_ALWAYS)                     \
    FIELD(cancelled,         "cancelled",           KIND_AMOUNT,   PUT_IF_CANCELLABLE)

/* The plain members of struct site_figures. */
#define SITE_FIELDS(FIELD)                                                                         \
    /* What was live here when its heap, mapped total or pool peaked. */                           \
    FIELD(bytes_at_peak,     "bytes_at_peak",       KIND_LIVE,     PUT_ALWAYS)                     \
    /* The blocks that were freed before their thread allocated again. */                          \
    FIELD(temporary,         "temporary",           KIND_AMOUNT,   PUT_ALWAYS)

/* The members of struct site_residence, apart from the resident bytes, which may be unknown. */
#define SITE_RESIDENCE_FIELDS(FIELD)                                                               \
    /* The free heap just below its blocks, which they keep the allocator from giving back. */     \
    FIELD(pinned_bytes,      "pinned_bytes",        KIND_LIVE,     PUT_UNLESS_ZERO)                \
    /* Its mappings that a scan has found no pointer to. */                                        \
    FIELD(lost_mappings,     "lost_mappings",       KIND_LIVE,     PUT_UNLESS_ZERO)                \
    FIELD(lost_mapped_bytes, "lost_mapped_bytes",   KIND_LIVE,     PUT_UNLESS_ZERO)

/* The members of struct variances. */
#define VARIANCE_FIELDS(FIELD)                                                                     \
    FIELD(allocations,       "allocations",         KIND_VARIANCE, PUT_ALWAYS)                     \
    FIELD(allocated_bytes,   "allocated_bytes",     KIND_VARIANCE, PUT_ALWAYS)                     \
    FIELD(live_bytes,        "live_bytes",          KIND_VARIANCE, PUT_ALWAYS)                     \
    FIELD(bytes_at_peak,     "bytes_at_peak",       KIND_VARIANCE, PUT_ALWAYS)

/* The members of struct tick_figures. The first two count all measured ticks together. */
#define SITE_TICK_FIELDS(FIELD)                                                                    \
    FIELD(allocations,       "allocations",         KIND_AMOUNT,   PUT_ALWAYS)                     \
    FIELD(frees,             "frees",               KIND_AMOUNT,   PUT_ALWAYS)                     \
    /* In the worst tick of the process. */                                                        \
    FIELD(worst_allocations, "worst_allocations",   KIND_AMOUNT,   PUT_ALWAYS)

/* What struct resident and struct resident_point share. The five after the total add up to it. */
#define RESIDENT_SPLIT_FIELDS(FIELD)                                                               \
    FIELD(time_ns,           "time_ns",             KIND_MOMENT,   PUT_ALWAYS)                     \
    FIELD(total,             "total",               KIND_LIVE,     PUT_ALWAYS)                     \
    FIELD(heap,              "heap",                KIND_LIVE,     PUT_ALWAYS)                     \
    FIELD(stacks,            "stacks",              KIND_LIVE,     PUT_ALWAYS)                     \
    FIELD(mapped,            "mapped",              KIND_LIVE,     PUT_ALWAYS)                     \
    FIELD(shared,            "shared",              KIND_LIVE,     PUT_ALWAYS)                     \
    FIELD(files,             "files",               KIND_LIVE,     PUT_ALWAYS)

/* The table of struct resident. */
#define RESIDENT_FIELDS(FIELD)                                                                     \
    RESIDENT_SPLIT_FIELDS(FIELD)                                                                   \
    /* The part of the mapped memory that is written pages of programs and libraries. */           \
    FIELD(module_data,       "module_data",         KIND_LIVE,     PUT_ALWAYS)                     \
    /* What glibc keeps in its threads' caches, and itself counts as in use. */                    \
    FIELD(heap_cached,       "heap_cached",         KIND_LIVE,     PUT_UNLESS_ZERO)                \
    FIELD(arenas,            "arenas",              KIND_LIVE,     PUT_UNLESS_ZERO)                \
    /* The part of the free heap that lies in other arenas than the main one. */                   \
    FIELD(arena_free,        "arena_free",          KIND_LIVE,     PUT_UNLESS_ZERO)                \
    FIELD(threads,           "threads",             KIND_LIVE,     PUT_ALWAYS)                     \
    /* The stacks beyond those of the threads that run. */                                         \
    FIELD(ended_stacks,      "ended_stacks",        KIND_LIVE,     PUT_UNLESS_ZERO)                \
    /* The addresses that all stacks take, touched or not. */                                      \
    FIELD(stacks_reserved,   "stacks_reserved",     KIND_LIVE,     PUT_ALWAYS)                     \
    /* The size of all memfd and tmpfs files that it has open. */                                  \
    FIELD(open_file_bytes,   "open_file_bytes",     KIND_LIVE,     PUT_UNLESS_ZERO)                \
    /* The tightest of the cgroups that it is in. */                                               \
    FIELD(limit,             "limit",               KIND_OWN,      PUT_NULL_FOR_ZERO)

/* clang-format on */

/* A variance is a double, and every other field a uint64_t. */
enum field_kind {
    KIND_AMOUNT,   /* adds up across sites or processes */
    KIND_LIVE,     /* adds up, and a reader rejects more than an address space can hold */
    KIND_VARIANCE, /* adds up, and the dump has its square root */
    KIND_OWN,      /* means something only for its own process, so a sum leaves it out */
    KIND_INTERVAL, /* likewise, and a reader rejects one so long that its multiples overflow */
    KIND_MOMENT,   /* a time since tracing began, which moves when a profile joins another */
    KIND_PRESENT,  /* a moment that follows the clock, and so is no reason for a stream to send */
};

enum field_presence {
    PUT_ALWAYS,
    PUT_NULL_FOR_ZERO,
    PUT_UNLESS_ZERO,
    PUT_IF_CANCELLABLE, /* only for pools, their sites and scopes */
};

static inline bool field_kind_adds_up(enum field_kind kind)
{
    return kind == KIND_AMOUNT || kind == KIND_LIVE || kind == KIND_VARIANCE;
}

/* These turn a row into a member, or into nothing. */
#define FIELD_DECLARE(member, ...) uint64_t member;
#define FIELD_DECLARE_DOUBLE(member, ...) double member;
#define FIELD_SKIP(...)

/* A row, for code that walks a section at run time. */
struct field {
    const char *key;
    size_t offset; /* of the member, in the section's struct */
    enum field_kind kind;
    enum field_presence presence;
};

struct field_section {
    const struct field *fields;
    size_t count;
};

extern const struct field_section fact_fields;
extern const struct field_section process_fields;
extern const struct field_section peak_fields;
extern const struct field_section process_tick_fields;
extern const struct field_section tally_fields;
extern const struct field_section site_fields;
extern const struct field_section site_residence_fields;
extern const struct field_section resident_fields;
extern const struct field_section resident_point_fields;
extern const struct field_section variance_fields;
extern const struct field_section site_tick_fields;

#define FIELDS_FOR_EACH(field, section)                                                            \
    for (const struct field *(field) = (section)->fields;                                          \
         (field) < (section)->fields + (section)->count; (field)++)

/* In all that follows, a record is an instance of the section's struct. */
static inline void *field_place(const struct field *field, void *record)
{
    return (char *)record + field->offset;
}

static inline const void *field_value(const struct field *field, const void *record)
{
    return (const char *)record + field->offset;
}

/* Whether two records differ in a field that is a reason for a stream to send. */
bool fields_differ(const struct field_section *section, const void *left, const void *right);
void fields_copy(const struct field_section *section, void *to, const void *from);
/* Makes each moment of the record later. */
void fields_shift(const struct field_section *section, void *record, uint64_t shift_ns);
