/*
 * The parts of the reader for mimalloc. It cuts its memory into slices of 64 KiB, and a run of
 * slices is either free or holds blocks of one size. mimalloc calls such a run a page; here it is
 * a slab. Versions 2 and 3 have like slabs, but keep track of them in different ways.
 */
#pragma once

#include "resident/allocators/heap_walk.h"

enum {
    MIMALLOC_SLICE_BYTES = 64 << 10,
    MIMALLOC_SEGMENT_BYTES = 32 << 20, /* in version 2 */
    MIMALLOC_MAX_SLAB_READS = 4,
    MIMALLOC_MAX_ARENAS = 1024,
    MIMALLOC_MAX_POINTERS_TRIED = 1 << 16, /* in one search of the library's variables */
};

struct mimalloc_slab {
    struct span span; /* from the first block, or a little before it, to the last slice's end */
    uint64_t block_size;
    uint32_t reserved; /* how many blocks fit */
    uint32_t capacity; /* how many of those have been set up */
    uint32_t used;     /* includes those that another thread has freed */
    uint64_t free_lists[2];
    uint64_t remote_list;  /* what other threads have freed, with flags in the low bits */
    uint64_t used_address; /* of the low 16 bits of `used` in the process */
};

bool mimalloc_slab_is_possible(const struct mimalloc_slab *slab);
/*
 * Adds a possible slab to the walk's sums, and takes the blocks of its remote list off `used`.
 * Returns false, and adds nothing, if its owner has used it while its lists were followed.
 */
bool mimalloc_slab_add(struct heap_walk *walk, struct mimalloc_slab *slab);
/* Adds slices that hold no blocks to the walk's sums. */
void mimalloc_add_free(struct heap_walk *walk, struct span span);

/*
 * An arena is a large reservation, with a bit for each of its units. Adds those whose bit has
 * this value to `spans`.
 */
void mimalloc_read_bitmap(struct heap_walk *walk, uint64_t bitmap, bool value, struct span arena,
                          uint64_t unit_bytes, span_list *spans);

/* For version 2. `unused` receives the parts of arenas that are not segments. Both are merged. */
void mimalloc_find_arenas_2(struct heap_walk *walk, span_list *arenas, span_list *unused);

/* Each returns false if it finds no heap of its version. */
bool mimalloc_walk_version_2(struct heap_walk *walk);
bool mimalloc_walk_version_3(struct heap_walk *walk);
