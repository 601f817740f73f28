/*
 * mimalloc 2 keeps its slices in segments, which start at multiples of 32 MiB with a record for
 * each slice. No list has them all, so every such address that is resident is looked at. A segment
 * is known by its cookie: its address, mixed with a random key that is among the variables.
 */
#include <sys/param.h>

#include "base/word_map.h"
#include "resident/allocators/mimalloc.h"

enum {
    SEGMENT_SLICES = MIMALLOC_SEGMENT_BYTES / MIMALLOC_SLICE_BYTES,
    HEADER_WORDS = 48, /* reaches past the first slice's record */
    MAX_SEGMENT_READS = 3,
};

/* A segment has these one after the other, and then the slices' records. */
struct segment_counts {
    uint64_t slices;
    uint64_t header_slices;
    uint32_t is_huge; /* it has one block, and can be of any size */
    uint64_t records;
    uint64_t thread; /* 0 if the segment has no owner */
};

/* The record of a slab's first slice, up to 2.1.2. */
struct narrow_slice {
    uint32_t slices, offset;
    uint16_t flags, capacity, reserved, more_flags;
    uint64_t free_list;
    uint32_t used;
    uint32_t block_size; /* stops at 2 GiB */
    uint64_t local_list, remote_list, owner, links[3];
};

/* The same in later versions. */
struct wide_slice {
    uint32_t slices, offset;
    uint16_t flags, capacity, reserved, more_flags;
    uint64_t free_list, local_list;
    uint16_t used;
    uint64_t block_size, start, remote_list, owner, links[3];
};

/* The places are indexes of words. */
struct layout {
    unsigned cookie; /* the word before it counts the segment's slabs */
    unsigned counts;
    bool is_wide;
};

static const struct layout layouts[] = {{27, 28, false}, {27, 28, true}, {28, 31, true}};

struct header {
    uint64_t address;
    uint64_t words[HEADER_WORDS];
};

/* A free run has a block size of 0. */
struct run {
    uint64_t start;
    uint64_t slices;
    uint64_t owner; /* the heap of one thread */
    struct mimalloc_slab slab;
};

typedef VECTOR(struct run) run_list;

struct owner {
    uint64_t address;
    uint64_t thread;
};

struct mimalloc_2 {
    struct heap_walk *walk;
    VECTOR(struct header) headers; /* of what may be segments, in order of address */
    const struct layout *layout;
    uint64_t key;
    span_list arenas;
    span_list unused;   /* merged: the parts of arenas that are not segments */
    span_list segments; /* in order of address */
    VECTOR(struct mimalloc_slab) slabs;
    WORD_MAP(struct owner) owners;
    bool has_whole_segment;
};

static struct run decode_run(const struct layout *layout, const void *record, uint64_t start)
{
    struct wide_slice wide;
    struct narrow_slice narrow;

    if (layout->is_wide) {
        memcpy(&wide, record, sizeof(wide));

        struct span span = {start, start + (uint64_t)wide.slices * MIMALLOC_SLICE_BYTES};
        if (wide.block_size)
            span.start = span_holds(span, wide.start) ? wide.start : span.end;
        return (struct run){start, wide.slices, wide.owner,
                            .slab = {span, wide.block_size, wide.reserved, wide.capacity, wide.used,
                                     .free_lists = {wide.free_list, wide.local_list},
                                     .remote_list = wide.remote_list}};
    }
    memcpy(&narrow, record, sizeof(narrow));

    uint64_t bytes = (uint64_t)narrow.slices * MIMALLOC_SLICE_BYTES;
    return (struct run){start, narrow.slices, narrow.owner,
                        .slab = {.span = {start, start + bytes},
                                 .block_size = narrow.block_size >> 31 ? bytes : narrow.block_size,
                                 .reserved = narrow.reserved,
                                 .capacity = narrow.capacity,
                                 .used = narrow.used,
                                 .free_lists = {narrow.free_list, narrow.local_list},
                                 .remote_list = narrow.remote_list}};
}

static size_t first_record_word(const struct layout *layout)
{
    return layout->counts + sizeof(struct segment_counts) / sizeof(uint64_t);
}

/* The header's own slices are the first run, and count as one block. */
static bool decode_header(const struct layout *layout, const struct header *header,
                          struct segment_counts *counts)
{
    struct run first = decode_run(layout, header->words + first_record_word(layout), 0);

    memcpy(counts, header->words + layout->counts, sizeof(*counts));
    return counts->is_huge <= 1 && (counts->is_huge || counts->slices == SEGMENT_SLICES) &&
           counts->slices <= UINT32_MAX && counts->records == MIN(counts->slices, SEGMENT_SLICES) &&
           counts->header_slices && counts->header_slices < counts->records &&
           first.slices == counts->header_slices &&
           first.slab.block_size == first.slices * MIMALLOC_SLICE_BYTES;
}

static void find_headers(struct mimalloc_2 *heap)
{
    struct heap_walk *walk = heap->walk;

    for (uint64_t at = 0; (at = pages_next(walk->pages, at)) >> ARCH_ADDRESS_BITS == 0;) {
        struct header header = {.address = at - at % MIMALLOC_SEGMENT_BYTES};
        struct span page = {header.address, header.address + ARCH_MIN_PAGE_BYTES};

        if (pages_read(walk->pages, header.address, header.words, sizeof(header.words)))
            vector_push(&heap->headers, header);
        else if (heap_walk_is_mapped(walk, page))
            heap_walk_check_swap(walk, page);
        at = header.address + MIMALLOC_SEGMENT_BYTES;
    }
}

/* A process may have several copies of mimalloc, each with its own key. */
static bool find_key(struct mimalloc_2 *heap)
{
    struct keyed_layout {
        uint64_t key;
        const struct layout *layout;
    };
    WORD_MAP(struct keyed_layout) keys = {0};
    struct word_cursor word = {.rest = heap->walk->home};
    struct segment_counts counts;

    VECTOR_FOR_EACH(header, &heap->headers) {
        for (size_t i = 0; i < ARRAY_LENGTH(layouts); i++) {
            uint64_t key = header->words[layouts[i].cookie] ^ header->address;

            if (key && decode_header(&layouts[i], header, &counts))
                word_map_obtain(&keys, key)->layout = &layouts[i];
        }
    }
    while (word_map_count(&keys) && !heap->layout && word_cursor_next(heap->walk, &word)) {
        const struct keyed_layout *found = word_map_find(&keys, word.value);

        heap->key = word.value;
        heap->layout = found ? found->layout : NULL;
    }
    word_map_free(&keys);
    return heap->layout != NULL;
}

static bool read_run(struct mimalloc_2 *heap, uint64_t segment, uint64_t slice, struct run *run)
{
    bool is_wide = heap->layout->is_wide;
    size_t size = is_wide ? sizeof(struct wide_slice) : sizeof(struct narrow_slice);
    uint64_t address = segment + first_record_word(heap->layout) * sizeof(uint64_t) + slice * size;
    union {
        struct narrow_slice narrow;
        struct wide_slice wide;
    } record;

    if (!heap_walk_spend(heap->walk, size / sizeof(uint64_t)) ||
        !pages_read(heap->walk->pages, address, &record, size))
        return false;
    *run = decode_run(heap->layout, &record, segment + slice * MIMALLOC_SLICE_BYTES);
    run->slab.used_address = address + (is_wide ? offsetof(struct wide_slice, used)
                                                : offsetof(struct narrow_slice, used));
    return run->slices && !record.narrow.offset &&
           (!run->slab.block_size || mimalloc_slab_is_possible(&run->slab));
}

/* The runs must fill the segment exactly. Returns where they stop making sense, or its end. */
static uint64_t read_runs(struct mimalloc_2 *heap, uint64_t segment,
                          const struct segment_counts *counts, run_list *runs)
{
    uint64_t slice = counts->header_slices;
    struct run run;

    runs->count = 0;
    pages_forget_window(heap->walk->pages);
    while (slice < counts->records && read_run(heap, segment, slice, &run) &&
           run.slices <= counts->slices - slice) {
        vector_push(runs, run);
        slice += run.slices;
    }
    return segment + slice * MIMALLOC_SLICE_BYTES;
}

static void add_run(struct mimalloc_2 *heap, uint64_t segment, struct run run)
{
    struct heap_walk *walk = heap->walk;
    struct span whole = {run.start, run.slab.span.end};

    for (int reads = 1; run.slab.block_size && !mimalloc_slab_add(walk, &run.slab); reads++) {
        if (reads == MIMALLOC_MAX_SLAB_READS ||
            !read_run(heap, segment, (whole.start - segment) / MIMALLOC_SLICE_BYTES, &run) ||
            run.slab.span.end != whole.end) {
            heap_walk_add_doubtful(walk, whole);
            return;
        }
    }
    if (!run.slab.block_size) {
        mimalloc_add_free(walk, whole);
        return;
    }
    walk->free_bytes += pages_count(walk->pages, (struct span){whole.start, run.slab.span.start});
    vector_push(&heap->slabs, run.slab);
}

static void add_runs(struct mimalloc_2 *heap, struct span segment,
                     const struct segment_counts *counts)
{
    run_list runs = {0};
    uint64_t reached = segment.start;

    for (int i = 0; i < MAX_SEGMENT_READS && reached != segment.end; i++)
        reached = read_runs(heap, segment.start, counts, &runs);
    heap->has_whole_segment |= reached == segment.end;
    heap_walk_add_doubtful(heap->walk, (struct span){reached, segment.end});
    VECTOR_FOR_EACH(run, &runs) {
        add_run(heap, segment.start, *run);
        if (run->slab.block_size && run->owner && counts->thread)
            word_map_obtain(&heap->owners, run->owner)->thread = counts->thread;
    }
    vector_free(&runs);
}

static void read_segment(struct mimalloc_2 *heap, const struct header *header)
{
    struct span segment = {header->address, header->address + MIMALLOC_SEGMENT_BYTES};
    struct segment_counts counts;

    /* A segment that has gone back to its arena may have left its header there. */
    if ((header->words[heap->layout->cookie] ^ header->address) != heap->key ||
        span_list_holds(&heap->unused, segment.start) ||
        span_list_holds(&heap->segments, segment.start))
        return;
    if (!decode_header(heap->layout, header, &counts)) {
        heap_walk_add_doubtful(heap->walk, segment);
        vector_push(&heap->segments, segment);
        return;
    }
    segment.end = segment.start + counts.slices * MIMALLOC_SLICE_BYTES;
    vector_push(&heap->segments, segment);
    heap_walk_add_memory(heap->walk, segment);
    /* 2.0 keeps some empty segments for later, and their records no longer mean anything. */
    if (!counts.thread && !header->words[heap->layout->cookie - 1])
        mimalloc_add_free(heap->walk, segment);
    else
        add_runs(heap, segment, &counts);
}

/* What an arena has handed out must be a segment. The rest of a huge one's last unit is spare. */
static void read_rest_of_arenas(struct mimalloc_2 *heap)
{
    VECTOR_FOR_EACH(arena, &heap->arenas) {
        heap_walk_add_memory(heap->walk, *arena);
        for (uint64_t at = arena->start; at < arena->end && heap_walk_spend(heap->walk, 1);
             at += MIMALLOC_SEGMENT_BYTES) {
            const struct span *segment = span_list_from(&heap->segments, at);
            struct span unit = {at, at + MIMALLOC_SEGMENT_BYTES};

            if (span_list_holds(&heap->unused, at))
                mimalloc_add_free(heap->walk, unit);
            else if (segment && segment->start <= at)
                heap->walk->free_bytes +=
                    pages_count(heap->walk->pages, (struct span){segment->end, unit.end});
            else
                heap_walk_add_doubtful(heap->walk, unit);
        }
    }
}

/*
 * The first block that another thread frees in a full slab goes to a list in the owner's heap.
 * That list's head is followed by the owner's thread, in one of two places.
 */
static void read_delayed_blocks(struct mimalloc_2 *heap, const struct owner *owner)
{
    static const uint64_t offsets[] = {8, 2840};
    struct heap_walk *walk = heap->walk;
    uint64_t block = 0;

    for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++) {
        if (pages_word(walk->pages, owner->address + offsets[i] + sizeof(block)) == owner->thread)
            block = pages_word(walk->pages, owner->address + offsets[i]);
    }
    for (; block && heap_walk_spend(walk, 1); block = pages_word(walk->pages, block)) {
        struct mimalloc_slab *slab = vector_floor(&heap->slabs, span.start, block);

        if (!slab || !slab->used || block >= slab->span.end)
            return;
        walk->free_bytes += pages_count(
            walk->pages, (struct span){block, MIN(block + slab->block_size, slab->span.end)});
        if (!--slab->used)
            walk->releasable_bytes += pages_count_whole(walk->pages, slab->span);
    }
}

bool mimalloc_walk_version_2(struct heap_walk *walk)
{
    struct mimalloc_2 heap = {.walk = walk};

    find_headers(&heap);
    if (find_key(&heap)) {
        mimalloc_find_arenas_2(walk, &heap.arenas, &heap.unused);
        VECTOR_FOR_EACH(header, &heap.headers)
            read_segment(&heap, header);
        read_rest_of_arenas(&heap);
        WORD_MAP_FOR_EACH(owner, &heap.owners)
            read_delayed_blocks(&heap, owner);
    }
    vector_free(&heap.headers);
    vector_free(&heap.arenas);
    vector_free(&heap.unused);
    vector_free(&heap.segments);
    vector_free(&heap.slabs);
    word_map_free(&heap.owners);
    return heap.has_whole_segment;
}
