/*
 * Finds the pages of a process that exist, in a time that follows their number and not the
 * addresses that it has reserved.
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct page_map {
    uint32_t tid;
    int descriptor;
    bool can_scan; /* the kernel skips holes itself, as it does from Linux 6.7 */

    /* For older kernels */
    uint64_t empty_entries;  /* that have been read */
    uint64_t frame_of_zeros; /* or 0 until it is needed */
    bool knows_holes;
    span_list holes;
    bool (*should_stop)(void *context); /* may be NULL */
    void *context;
};

/* The map must be closed, even if this fails. */
bool page_map_open(struct page_map *map, uint32_t tid, struct error *error);
void page_map_close(struct page_map *map);

/* What counts besides a process's own pages in memory. */
enum {
    PAGES_OF_FILES = 1, /* those that are still their file's own, or are shared memory */
    PAGES_IN_SWAP = 2,
};

/* Adds the pages in the first part of `range`, and returns where that part ends. */
uint64_t page_map_find(struct page_map *map, struct span range, unsigned also, span_list *found);

/* Whether an anonymous page in the range is shared with a fork. */
bool page_map_shares_with_fork(const struct page_map *map, struct span range);

/* False once the process has ended or called exec. */
bool page_map_is_alive(const struct page_map *map);
