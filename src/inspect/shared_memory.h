/*
 * Reads the shared mappings of a paused process. Their data need not be in its page table: a forked
 * child starts with none of it there. Reading shared memory through the process would fill in its
 * holes, so that is read through its file.
 */
#pragma once

#include "proc/maps.h"
#include "proc/page_map.h"

enum shared_access {
    SHARED_NOT_AT_ALL,
    SHARED_BY_FILE,
    SHARED_THROUGH_PROCESS,
    SHARED_IF_MAPPED, /* only the pages that are in its page table */
};

/* The caller sets the first three members, sets file to -1, and zeroes the rest. */
struct shared_memory {
    struct page_map *pages;
    const struct file_view *files;
    bool is_ending; /* a few holes may then be filled in */
    int file;
    bool has_missed; /* some data has not been read */
    uint64_t spent_bytes;
    const struct proc_mapping *file_system_of; /* the last mapping that this was looked up for */
    char *file_system;                         /* its type, or NULL */

    /* Of the mapping that is being read */
    const struct proc_mapping *mapping;
    enum shared_access access;
    int64_t unseen_bytes;
};

/* Adds the pages to read in the first part of `range`, and returns where that part ends. */
uint64_t shared_memory_find(struct shared_memory *shared, const struct proc_mapping *mapping,
                            struct span range, span_list *present);
/* Fails unless `mapping` is being read by its file, and has all of the range. */
bool shared_memory_read(const struct shared_memory *shared, const struct proc_mapping *mapping,
                        uint64_t address, void *buffer, size_t size);
void shared_memory_close(struct shared_memory *shared);
