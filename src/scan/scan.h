/*
 * scan/ finds out which blocks a process can still reach. It sees memory only through a reader.
 *
 * scan_read goes once through the process's memory and keeps only the pointers that it finds, so
 * the process can go on before scan_judge works on them.
 */
#pragma once

#include "base/progress.h"
#include "base/span.h"
#include "base/word_map.h"
#include "model/graph.h"

struct memory_reader {
    void *context;
    /*
     * Adds the pages that exist in the first part of a range, and returns where that part ends.
     * Reading the others would create them.
     */
    uint64_t (*find_present)(void *context, struct span range, span_list *present);
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    /* For a few bytes anywhere, which need not exist. */
    bool (*peek)(void *context, uint64_t address, void *buffer, size_t size);
    bool (*should_stop)(void *context); /* then the scan is worthless; may be NULL */
    struct progress *progress;          /* counts the blocks that have been passed */
};

struct root_area {
    struct span span;
    enum root_kind kind;
    uint32_t tid;
    bool has_chunk_pointers; /* glibc's bins, which point at the header before a free block */
};

struct root_word {
    uint64_t value;
    enum root_kind kind;
    uint32_t tid;
};

struct scan_plan {
    span_list memory;               /* merged: everything that may hold a pointer */
    span_list dead;                 /* merged: unused parts of stacks, in a block or not */
    VECTOR(struct root_area) roots; /* in order and apart; blocks within them are not roots */
    VECTOR(struct root_word) words;
    VECTOR(uint64_t) fork_locals; /* no roots, but the process has not lost what these held */
    VECTOR(uint64_t) ignored;     /* the addresses of the blocks that are leaked on purpose */
    const mapping_list *mappings; /* to look for pointers to; borrowed, and may be NULL */
    span_list modules;            /* merged: where vtables can be */
};

enum {
    MAX_PATH_SITES = 6
};

/* How a site's first reachable block is held. */
struct holder_path {
    bool found;
    bool shortened;
    struct root_edge root;
    uint32_t site_count;
    uint32_t sites[MAX_PATH_SITES]; /* from the root on, without the site itself */
};

struct site_scan {
    uint32_t site;
    struct scan_figures figures;
    struct amount inherited; /* unjudged blocks that a global held at the fork, or nothing */
    struct amount lost_mappings;
    struct holder_path *path; /* for the largest sites */
    uint32_t type;            /* the commonest, as an index into `types` plus one, or 0 */
    uint64_t type_blocks;
};

/* The indirect blocks of one site that are held by the lost blocks of another. */
struct holding {
    uint64_t key;
    uint32_t holder;
    uint32_t held;
    struct amount amount;
};

struct scan_type {
    uint64_t vtable;
    char *mangled; /* from the RTTI, or NULL */
};

struct scan {
    struct heap_graph *graph;
    WORD_MAP(struct scanned_site) sites;
    WORD_MAP(struct holding) holdings;
    VECTOR(struct scan_type) types;
    VECTOR(struct edge) fork_edges; /* from the plan's fork_locals */
    struct scan *of_pools;          /* see pools.h; may be NULL */
    word_set pool_sites;            /* those that it is for, each plus one */
    uint32_t first_older;           /* unless it is 0, sites from this one on are classes */
    bool has_ignored_blocks;
    bool reached_limit;    /* too many pointers to keep, so there is no verdict */
    bool has_stale_blocks; /* some may have been freed unseen, so none is called lost */
};

struct scanned_site {
    uint64_t key;
    struct site_scan scan;
};

/* Takes over the blocks, which must be in order of address. */
struct scan *scan_read(block_list *blocks, const struct scan_plan *plan,
                       const struct memory_reader *reader, bool type_each_block);
void scan_judge(struct scan *scan);
void scan_destroy(struct scan *scan);

static inline bool scan_site_is_older(const struct scan *scan, uint32_t site)
{
    return scan->first_older && site >= scan->first_older;
}

/* Adds the site if it is new. */
struct site_scan *scan_site(struct scan *scan, uint32_t site);
void scan_plan_free(struct scan_plan *plan);
/* Sorts root areas by address. */
int root_area_compare(const void *left, const void *right);
