/*
 * A large block has a mapping to itself, and glibc keeps no list of those. The kernel merges
 * neighbouring mappings, so such a chunk may begin on any page of anonymous memory.
 */
#include <sys/param.h>

#include "resident/glibc/glibc.h"

enum {
    MAX_MAPPED_CHUNKS = 1 << 20,
    LARGEST_ALIGNMENT = 1 << 30,
    PAGES_PER_CHECK = 1024,
};

struct hunt {
    struct glibc_heap *heap;
    span_list known; /* merged: what has been found, or is something else */
    uint64_t found_bytes;
    size_t found_count;
};

/* From glibc 2.43 on, the size leaves out the mapping's last two words. */
static uint64_t end_of_mapped_chunk(struct resident_pages *pages, uint64_t chunk, uint64_t start)
{
    uint64_t header[2];

    if (!pages_read(pages, chunk, header, sizeof(header)) ||
        header[0] >> 1 != (chunk - start) >> 1 || (header[1] & CHUNK_FLAGS) != CHUNK_IS_MAPPED ||
        header[1] >> ARCH_ADDRESS_BITS)
        return 0;

    uint64_t end = chunk + header[1] - CHUNK_IS_MAPPED;
    uint64_t rounded = roundup(end, ARCH_MIN_PAGE_BYTES);

    return end > chunk && (rounded == end || rounded == end + CHUNK_HEADER_BYTES) ? rounded : 0;
}

/* An aligned block has a second header further in, which says how far that is. */
static uint64_t find_aligned_chunk(struct resident_pages *pages, struct span span)
{
    for (uint64_t alignment = 2 * CHUNK_ALIGNMENT; alignment <= LARGEST_ALIGNMENT; alignment *= 2) {
        uint64_t chunk = roundup(span.start + CHUNK_HEADER_BYTES, alignment) - CHUNK_HEADER_BYTES;

        chunk += chunk - span.start < CHUNK_SMALLEST ? alignment : 0;
        if (chunk < span.end && end_of_mapped_chunk(pages, chunk, span.start) == span.end)
            return chunk;
    }
    return span.start;
}

static bool is_anonymous(const struct proc_maps *maps, struct span range)
{
    for (const struct proc_mapping *mapping; range.start < range.end; range.start = mapping->end) {
        mapping = proc_maps_find(maps, range.start);
        if (!mapping || mapping->inode || mapping->shared)
            return false;
    }
    return true;
}

/* Returns its end, or 0 if no chunk begins there. */
static uint64_t take_chunk(struct hunt *hunt, uint64_t start)
{
    struct resident_pages *pages = hunt->heap->pages;
    struct span span = {start, end_of_mapped_chunk(pages, start, start)};
    const struct span *next = span.end ? span_list_from(&hunt->known, start) : NULL;

    if (!span.end || (next && next->start < span.end) || !is_anonymous(&pages->image->maps, span))
        return 0;
    vector_push(&hunt->heap->segments,
                (struct heap_segment){span, SEGMENT_MAPPED, find_aligned_chunk(pages, span), 0});
    hunt->found_bytes += span.end - span.start;
    hunt->found_count++;
    return span.end;
}

static bool is_over(struct hunt *hunt)
{
    hunt->heap->lacks_parts |= hunt->found_count >= MAX_MAPPED_CHUNKS;
    return hunt->found_bytes >= hunt->heap->mapped_bytes ||
           hunt->found_count >= MAX_MAPPED_CHUNKS || glibc_should_stop(hunt->heap);
}

/* Unless it `is_thorough`, it looks only at the start, and right after what is known. */
static void search_mapping(struct hunt *hunt, const struct proc_mapping *mapping, uint64_t *at,
                           bool is_thorough)
{
    *at = MAX(*at, mapping->start);
    for (size_t steps = 0; *at < mapping->end; steps++) {
        const struct span *known = span_list_from(&hunt->known, *at);
        uint64_t end;

        if (steps % PAGES_PER_CHECK == 0 && is_over(hunt))
            return;
        if (known && known->start <= *at)
            *at = roundup(known->end, ARCH_MIN_PAGE_BYTES);
        else if ((end = take_chunk(hunt, *at)))
            *at = end;
        else if (is_thorough)
            *at = MIN(pages_next(hunt->heap->pages, *at + ARCH_MIN_PAGE_BYTES), mapping->end);
        else
            *at = MIN(known ? known->start : UINT64_MAX, mapping->end);
    }
}

void glibc_find_mapped_chunks(struct glibc_heap *heap, const span_list *others)
{
    struct hunt hunt = {.heap = heap};

    vector_append(&hunt.known, others->items, others->count);
    for (int is_thorough = 0; is_thorough <= 1 && heap->arenas && !is_over(&hunt); is_thorough++) {
        uint64_t at = 0;

        VECTOR_FOR_EACH(segment, &heap->segments)
            vector_push(&hunt.known, segment->span);
        span_list_merge(&hunt.known);
        VECTOR_FOR_EACH(mapping, &heap->pages->image->maps.mappings) {
            if (!mapping->inode && mapping->writable && !mapping->shared)
                search_mapping(&hunt, mapping, &at, is_thorough);
        }
    }
    vector_free(&hunt.known);
    glibc_sort_segments(heap);
}
