/*
 * resident/glibc/ finds glibc's heap in a process and walks it chunk by chunk, with no symbols. It
 * knows the layouts of 2.34 to 2.43, and recognizes each structure by its content.
 *
 * arenas.c finds the arenas and their segments, mapped_chunks.c the blocks that have a mapping to
 * themselves, and walk.c visits the chunks. All that they read is untrusted, and may change
 * meanwhile.
 */
#pragma once

#include "resident/pages/pages.h"

/* A chunk begins with the size of a free chunk before it, and its own size with three flags. */
enum {
    CHUNK_HEADER_BYTES = 16,
    CHUNK_ALIGNMENT = 16,
    CHUNK_SMALLEST = 32,
    CHUNK_FOLLOWS_USED = 1,
    CHUNK_IS_MAPPED = 2,
    CHUNK_IN_THREAD_ARENA = 4,
    CHUNK_FLAGS = 7,
};

enum segment_kind {
    SEGMENT_MAIN,
    SEGMENT_OF_THREADS,
    SEGMENT_MAPPED, /* one chunk */
};

/* A stretch of memory that glibc has taken from the kernel. */
struct heap_segment {
    struct span span;
    enum segment_kind kind;
    uint64_t first_chunk;
    uint64_t top; /* the free chunk at its end that the arena takes from last, or 0 */
};

struct glibc_heap {
    struct resident_pages *pages;
    uint64_t deadline_ns; /* on the monotonic clock, or 0 */
    bool is_late;         /* that has passed, and so the work has ended early */

    struct span main_arena;               /* empty if glibc's allocator has not been used */
    VECTOR(struct heap_segment) segments; /* in order of address */
    uint32_t arenas;
    bool is_locked;        /* a thread is at work in an arena */
    bool lacks_parts;      /* some segments were not found */
    uint64_t mapped_bytes; /* in all mapped chunks, as glibc counts them, or UINT64_MAX */

    /* Freed chunks that still look used, since they are in a fast bin or in a thread's cache */
    address_list fast_chunks; /* in order */
    bool lacks_fast_chunks;   /* the bins were too long to follow */
    word_set cache_keys;      /* the words among libc's variables that may be the caches' mark */
    bool lacks_keys;
};

/* The caller sets the first two members and zeroes the rest. `extent` is that of libc. */
void glibc_find_arenas(struct glibc_heap *heap, struct span extent);
/* Adds their segments. `others` is a merged list of memory that is known to be something else. */
void glibc_find_mapped_chunks(struct glibc_heap *heap, const span_list *others);
void glibc_sort_segments(struct glibc_heap *heap);
void glibc_heap_free(struct glibc_heap *heap);

/* Whether to end long work now. */
bool glibc_should_stop(struct glibc_heap *heap);

/* The lists of the fast bins and the caches disguise each link with the address that it lies at. */
static inline uint64_t glibc_reveal_link(uint64_t block, uint64_t first_word)
{
    return first_word ^ block >> 12;
}

enum chunk_kind {
    CHUNK_USED,
    CHUNK_FREE,
    CHUNK_CACHED,     /* freed, and kept for its thread. glibc's own figures count it as used. */
    CHUNK_SEEMS_FREE, /* by its content, although no list was seen to have it */
    CHUNK_UNREAD,     /* no chunk, but a stretch in which none could be made out */
    CHUNK_FOREIGN,    /* no chunk, but what the program has taken with sbrk */
};

struct chunk {
    enum chunk_kind kind;
    struct span span;
    struct span block;   /* what the program may use */
    uint64_t first_word; /* of the block */
    const struct heap_segment *segment;
    bool is_uncertain; /* it follows a stretch that was not read, and may only look like a chunk */
};

typedef void chunk_visitor(void *context, const struct chunk *chunk);

/* In order of address. With `is_wary`, a thread may be moving chunks from one list to another. */
void glibc_walk(struct glibc_heap *heap, bool is_wary, chunk_visitor *visitor, void *context);
