/*
 * What the readers of all allocators share: the sums of one walk over a heap, the limit on its
 * work, and the rule for when its figures can be trusted.
 *
 * The process runs on, so a few records are always caught in the middle of a change. The memory
 * that they describe is doubtful, and counts as in use. A walk with more than 1 MiB and more than
 * 2% of doubtful memory is made again, and after three of those there is no figure.
 */
#pragma once

#include "arch/arch.h"
#include "resident/allocators/allocators.h"

enum {
    WORDS_PER_PAGE = ARCH_MIN_PAGE_BYTES / sizeof(uint64_t)
};

struct heap_walk {
    struct resident_pages *pages;
    struct span home;
    uint64_t steps_left;
    span_list memory;
    span_list doubtful; /* also the allocator's, unless there is too much of it */
    uint64_t doubtful_bytes;
    uint64_t free_bytes;
    uint64_t releasable_bytes;
    bool has_swapped_records;
    const char *remark; /* becomes the gap of a reading that has figures */
};

struct heap_walker {
    bool (*walk)(struct heap_walk *walk); /* false if it finds no records that it understands */
    const char *not_understood;
    const char *inconsistent;
    const char *swapped;
};

/* clang-format off */
#define HEAP_WALKER(function, name) {                                                              \
    function,                                                                                      \
    name "'s records were not found, or are of a version or build that memtrace does not know, "   \
         "so its heap may count as mapped memory",                                                 \
    name "'s records changed too fast, are damaged or could not be read, so its free memory is "   \
         "not known, and a part of its heap may count as mapped memory",                           \
    name "'s records may be partly in swap, so its free memory is not known, and a part of its "   \
         "heap may count as mapped memory"}
/* clang-format on */

void heap_walk_run(const struct heap_walker *walker, struct resident_pages *pages,
                   const struct allocator_home *home, struct heap_reading *reading);

/*
 * Every loop whose length the process decides takes a step in each round. A walk has a million
 * steps, and one more for each 8 resident bytes. One that runs out gives no figure.
 */
static inline bool heap_walk_spend(struct heap_walk *walk, uint64_t steps)
{
    walk->steps_left -= steps < walk->steps_left ? steps : walk->steps_left;
    return walk->steps_left > 0;
}

void heap_walk_add_memory(struct heap_walk *walk, struct span span);
void heap_walk_add_doubtful(struct heap_walk *walk, struct span span);
/* For records in which a missing page is taken for zeros. That is wrong if it is in swap. */
void heap_walk_check_swap(struct heap_walk *walk, struct span records);
/* Whether all of the span is private memory that the process can write. */
bool heap_walk_is_mapped(const struct heap_walk *walk, struct span span);
/* The first resident multiple of `alignment` from `address` on, or 0. */
uint64_t heap_walk_next_aligned(const struct heap_walk *walk, uint64_t address, uint64_t alignment);

/*
 * Goes through the resident words of a range that are not zero. The caller sets `rest`, which
 * starts at a multiple of 8, and zeroes the others. Other reads do not disturb it.
 */
struct word_cursor {
    struct span rest;
    uint64_t address; /* of the current word */
    uint64_t value;
    uint64_t copied_end;
    uint64_t words[WORDS_PER_PAGE];
};

bool word_cursor_next(struct heap_walk *walk, struct word_cursor *cursor);
