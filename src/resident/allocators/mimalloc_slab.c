#include <sys/param.h>

#include "resident/allocators/mimalloc.h"

enum {
    /* A block that has been set up holds a link, so with blocks this small each page is written. */
    ALWAYS_RESIDENT_BYTES = ARCH_MIN_PAGE_BYTES / 2,
    LIST_FLAGS = 3,
};

static uint64_t first_remote(const struct mimalloc_slab *slab)
{
    return slab->remote_list & ~(uint64_t)LIST_FLAGS;
}

bool mimalloc_slab_is_possible(const struct mimalloc_slab *slab)
{
    const uint64_t lists[] = {slab->free_lists[0], slab->free_lists[1], first_remote(slab)};

    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        if (lists[i] && !span_holds(slab->span, lists[i]))
            return false;
    }
    return slab->span.start < slab->span.end && slab->block_size >= sizeof(uint64_t) &&
           slab->reserved && slab->used <= slab->capacity && slab->capacity <= slab->reserved &&
           slab->reserved <= (slab->span.end - slab->span.start) / slab->block_size;
}

/* Returns the resident bytes of at most `*left` blocks, and takes their number off that. */
static uint64_t follow_list(struct heap_walk *walk, const struct mimalloc_slab *slab,
                            uint64_t block, uint32_t *left)
{
    uint64_t bytes = 0;
    uint64_t set_up_bytes = slab->capacity * slab->block_size;

    /* A list of small blocks jumps about in its slab, so one read of all of that is faster. */
    if (block && slab->block_size <= ALWAYS_RESIDENT_BYTES && set_up_bytes <= MIMALLOC_SLICE_BYTES)
        pages_view(walk->pages, slab->span.start, set_up_bytes - slab->block_size);
    while (*left && span_holds(slab->span, block) && heap_walk_spend(walk, 1)) {
        bytes += pages_count(walk->pages,
                             (struct span){block, MIN(block + slab->block_size, slab->span.end)});
        block = --*left ? pages_word(walk->pages, block) : 0;
    }
    return bytes;
}

/* The owner joins the lists when it needs blocks, and then some would be counted twice. */
static bool is_unchanged(struct heap_walk *walk, const struct mimalloc_slab *slab)
{
    uint16_t used;

    pages_forget_window(walk->pages);
    return pages_read(walk->pages, slab->used_address, &used, sizeof(used)) && used == slab->used;
}

bool mimalloc_slab_add(struct heap_walk *walk, struct mimalloc_slab *slab)
{
    struct span set_up = {slab->span.start, slab->span.start + slab->capacity * slab->block_size};
    bool is_dense = slab->block_size <= ALWAYS_RESIDENT_BYTES ||
                    pages_count(walk->pages, set_up) == set_up.end - set_up.start;
    uint32_t listed = is_dense ? 0 : slab->capacity - slab->used;
    bool follows_lists = listed || first_remote(slab);
    uint32_t used = slab->used;
    uint64_t bytes = pages_count(walk->pages, slab->span);
    uint64_t free_bytes = follow_list(walk, slab, first_remote(slab), &used);

    for (size_t i = 0; listed && i < ARRAY_LENGTH(slab->free_lists); i++)
        free_bytes += follow_list(walk, slab, slab->free_lists[i], &listed);
    if (follows_lists && !is_unchanged(walk, slab))
        return false;
    slab->used = used;
    free_bytes += pages_count(walk->pages, (struct span){set_up.end, slab->span.end});
    if (!used)
        mimalloc_add_free(walk, slab->span);
    else if (is_dense)
        walk->free_bytes += bytes - MIN(bytes, used * slab->block_size);
    else
        walk->free_bytes += MIN(bytes, free_bytes);
    return true;
}

void mimalloc_add_free(struct heap_walk *walk, struct span span)
{
    walk->free_bytes += pages_count(walk->pages, span);
    walk->releasable_bytes += pages_count_whole(walk->pages, span);
}

void mimalloc_read_bitmap(struct heap_walk *walk, uint64_t bitmap, bool value, struct span arena,
                          uint64_t unit_bytes, span_list *spans)
{
    uint64_t units = (arena.end - arena.start) / unit_bytes;
    uint64_t bits = 0;

    heap_walk_check_swap(walk, (struct span){bitmap, bitmap + howmany(units, 8)});
    for (uint64_t i = 0, at = arena.start; i < units; i++, at += unit_bytes) {
        if (i % 64 == 0 && !heap_walk_spend(walk, 8))
            return;
        if (i % 64 == 0)
            bits = pages_word(walk->pages, bitmap + i / 8);
        if ((bits >> i % 64 & 1) != value)
            continue;
        if (spans->count && vector_last(spans)->end == at)
            vector_last(spans)->end += unit_bytes;
        else
            vector_push(spans, (struct span){at, at + unit_bytes});
    }
}
