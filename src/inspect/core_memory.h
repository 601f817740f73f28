/* The content of the mappings in a core file, and which of their pages the process had touched. */
#pragma once

#include "object/core_file.h"
#include "proc/maps.h"

enum {
    /* A core with more runs of data between holes counts as having no holes after these. */
    CORE_MAX_DATA_RUNS = 1 << 22
};

struct core_memory {
    const struct core_file *core;
    const struct proc_maps *maps; /* each segment lies in one of them */
    span_list data;               /* merged: the offsets in the core that are not in a hole */
    /* By a mapping's inode: the file that was mapped, or -1. These are only borrowed. */
    VECTOR(int) files;
    unsigned char *buffer;
};

/* It knows no files yet. */
struct core_memory core_memory_open(const struct core_file *core, const struct proc_maps *maps);
void core_memory_close(struct core_memory *memory);

/* NULL if the core does not list the address as a part of a segment. */
const struct core_segment *core_memory_segment_at(const struct core_memory *memory,
                                                  uint64_t address);
/* Reads from one segment, and never from a mapped file. */
bool core_memory_read_stored(const struct core_memory *memory, uint64_t address, void *buffer,
                             size_t size);
/* What the writer has left out of a private mapping is read from its file. */
bool core_memory_read(const struct core_memory *memory, uint64_t address, void *buffer, size_t size,
                      bool must_be_readable);

/*
 * Whether the file's holes are just the pages that the process never touched, so that stored zeros
 * were resident. This may have to read a sixteenth of the core.
 */
bool core_memory_has_exact_holes(const struct core_memory *memory);

/* Pages that core_memory_find can leave out, besides holes. */
enum {
    CORE_SKIP_ZEROS = 1,
    CORE_SKIP_FILES_OWN = 2, /* those that are equal to the page of the mapped file */
};

/*
 * Adds the pages that the core has data for in the first part of a range, and returns where that
 * part ends. It does not reach beyond one segment.
 */
uint64_t core_memory_find(const struct core_memory *memory, struct span range, unsigned skipped,
                          span_list *found);
