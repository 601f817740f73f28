/*
 * resident/ works out where a process's resident memory is. One *look* reads a process image, needs
 * no probe and no pause, and makes no page resident.
 *
 * look.c          takes a look, with the parts below
 * pages/          which pages are resident, and what they hold
 * glibc/          glibc's arenas and chunks; chunk_tally.h adds those up
 * allocators/     the records of jemalloc, tcmalloc and mimalloc
 * older.h         the classes of the blocks that no trace has seen
 * thread_stacks.h, beyond_heap.h   the stacks, and all the rest
 * joint_scan.h    scans older blocks together with traced ones
 */
#pragma once

#include "model/resident.h"
#include "resident/allocators/allocators.h"
#include "resident/older.h"

/* What must be known of a process's files. It refers to no object, so any thread may use it. */
struct look_hints {
    VECTOR(struct allocator_home) homes;
    span_list modules; /* merged */
    enum runtime runtime;
};

struct look_hints look_hints_gather(const struct code_map *code);
void look_hints_free(struct look_hints *hints);

/* What a trace knows of the process. Any of the lists may be NULL. */
struct traced_memory {
    const block_list *blocks; /* in order of address, like the next */
    const mapping_list *mappings;
    const touch_list *touches;
    bool are_samples; /* the blocks stand for others too */
};

struct look_request {
    const struct process_image *image;
    uint32_t tid; /* a running thread, or 0 for a core */
    const struct look_hints *hints;
    struct traced_memory traced;
    bool wants_older;
    bool is_for_scan;     /* the process is paused, and its older blocks are to be listed */
    uint64_t deadline_ns; /* for walking the heap, on the monotonic clock, or 0 */
};

struct looked_site {
    uint64_t key; /* the site plus one */
    struct site_residence residence;
    uint64_t measured_bytes; /* of its mappings or samples, to which the untouched bytes belong */
    bool has_moved_on;       /* some of its memory has been unmapped since the ledger listed it */
};

/* A zeroed one has not been taken. */
struct look {
    struct resident resident;
    struct older older;
    WORD_MAP(struct looked_site) sites; /* those that have anything to note */
    bool knows_blocks;                  /* their sites have been measured */
    bool is_late;                       /* the deadline has cut the walk short */
    touch_list touches; /* those that are still resident, outside the heap and the stacks */

    /* For a scan */
    bool lists_older;
    number_list busy_threads; /* indexes of the image's that may be inside the allocator */
    block_list older_blocks;  /* in order of address; each one's site is its class */
    span_list not_roots;      /* merged: what the allocator keeps for itself, or holds free */
};

struct look look_take(const struct look_request *request);
void look_free(struct look *look);

static inline struct looked_site *look_site(struct look *look, uint32_t site)
{
    return word_map_obtain(&look->sites, (uint64_t)site + 1);
}
