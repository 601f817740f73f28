/* Where a process's resident memory is at one moment, and the heap blocks that no trace has seen.
 */
#pragma once

#include "base/vector.h"
#include "model/fields.h"

/* The allocator that has most of the heap. */
enum heap_keeper {
    KEEPER_NONE,
    KEEPER_GLIBC,
    KEEPER_JEMALLOC,
    KEEPER_TCMALLOC,
    KEEPER_MIMALLOC,
    KEEPER_COUNT,
};

/* A runtime whose garbage-collected heap lies in mappings of its own. */
enum runtime {
    RUNTIME_NONE,
    RUNTIME_JAVA,
    RUNTIME_NODE,
    RUNTIME_DOTNET,
    RUNTIME_GO,
    RUNTIME_PYTHON,
    RUNTIME_COUNT,
};

extern const char *const heap_keeper_names[KEEPER_COUNT];
extern const char *const runtime_names[RUNTIME_COUNT];

/* A mapping, or a file that is open. */
struct resident_part {
    char *name;     /* may be NULL */
    uint64_t place; /* the mapping's address, or the file's descriptor */
    uint64_t bytes;
};

typedef VECTOR(struct resident_part) resident_parts;

enum {
    RESIDENT_MAX_PARTS = 16 /* in each list */
};

/* A zeroed one is unknown. */
struct resident {
    bool is_known;
    bool is_from_core; /* which tells of neither swap nor unchanged files */
    bool knows_free;   /* the two members below */
    uint64_t heap_free;
    uint64_t heap_releasable;
    uint64_t swapped;
    RESIDENT_FIELDS(FIELD_DECLARE)
    enum heap_keeper keeper;
    enum runtime runtime;
    resident_parts mappings;   /* the largest of those that count as mapped or shared */
    resident_parts open_files; /* the largest memfd and tmpfs files */
    string_list gaps;          /* what could not be split, and why */
};

/* What is kept of a look between the first and the last. */
struct resident_point {
    RESIDENT_SPLIT_FIELDS(FIELD_DECLARE)
    bool knows_free;
    uint64_t heap_free;
};

typedef VECTOR(struct resident_point) resident_points;

enum {
    RESIDENT_MAX_POINTS = 128
};

/*
 * Does nothing unless the look is known, and later than the last point. When the list is full, the
 * point goes whose loss changes the curve least, so that a spike survives.
 */
void resident_points_add(resident_points *points, const struct resident *resident);

struct resident resident_copy(const struct resident *resident);
void resident_free(struct resident *resident);

/* Keeps the list in order of size, and within its limit. */
void resident_parts_offer(resident_parts *parts, const char *name, uint64_t place, uint64_t bytes);
void resident_parts_free(resident_parts *parts);
