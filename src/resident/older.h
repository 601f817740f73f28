/* Sorts the blocks that no trace has seen into classes, by their size and their C++ type. */
#pragma once

#include "scan/scan.h"

enum {
    OLDER_MAX_CLASSES = 16384 /* past this, a new size is rounded up to a power of two */
};

struct older_class {
    uint64_t size;
    uint32_t type; /* an index into the types plus one, or 0 */
    struct amount amount;
    uint64_t pinned_bytes;
};

/* A zeroed one is empty. */
struct older {
    bool is_known;
    bool reached_limit;
    VECTOR(struct older_class) classes;
    VECTOR(struct scan_type) types;
};

/* The caller sets the first three members, and zeroes the rest. */
struct older_sorter {
    struct older *older;
    const struct memory_reader *reader;
    const span_list *modules;
    WORD_MAP(struct older_index) classes;
    WORD_MAP(struct older_index) vtables;
};

/* Counts a block, and returns the index of its class. */
uint32_t older_add(struct older_sorter *sorter, uint64_t size, uint64_t first_word);
void older_sorter_free(struct older_sorter *sorter);

/* Older blocks only ever get fewer, so no class can have more of them than it had `before`. */
void older_bound(struct older *older, const struct older *before);
void older_free(struct older *older);
