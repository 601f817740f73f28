#include <sys/param.h>

#include "base/clock.h"
#include "resident/glibc/glibc.h"

/*
 * An arena begins with its lock and flags, and up to glibc 2.42 with ten fast bins. What follows is
 * the same in every version, and is measured here from the pointer to its top chunk.
 */
enum {
    TOP_AFTER_FAST_BINS = 96,
    TOP_WITHOUT_FAST_BINS = 8,
    FIRST_FAST_BIN = 16,
    FAST_BINS = 10,
    LAST_BIN_FROM_TOP = 2032,
    NEXT_FROM_TOP = 2064,
    SYSTEM_BYTES_FROM_TOP = 2088,
    END_FROM_TOP = 2104,
    IS_SCATTERED = 2, /* the flag of a main arena that has had to go on without sbrk */
};

enum {
    MAX_ARENAS = 1 << 14,
    MAX_SEGMENTS = 1 << 18,
    MAX_FAST_CHUNKS = 1 << 22,
    MAX_FAST_READS = 1 << 18,
    MAX_KEYS = 1 << 16,
    MAX_VARIABLE_BYTES = 64 << 20, /* that are searched in a program with libc linked in */
};

/* A thread's arena has segments of at most this size, each at a multiple of it. */
static const uint64_t segment_limits[] = {64 << 20, 8 << 20 /* with huge pages */};

struct segment_header {
    uint64_t arena;
    uint64_t previous;
    uint64_t size;
};

struct search {
    struct glibc_heap *heap;
    struct resident_pages *pages;
    struct span extent;
    uint64_t top_offset;
    uint64_t fast_reads;
};

bool glibc_should_stop(struct glibc_heap *heap)
{
    heap->is_late |= heap->deadline_ns && clock_now_ns() > heap->deadline_ns;
    return heap->is_late || image_should_stop(heap->pages->image);
}

/* The address of the next resident word of libc's variables from `at` on, or 0. */
static uint64_t next_variable(const struct search *search, uint64_t at)
{
    if (at % ARCH_MIN_PAGE_BYTES == 0)
        at = pages_next(search->pages, at);
    return at < search->extent.end ? at : 0;
}

#define VARIABLES_FOR_EACH(at, search)                                                             \
    for (uint64_t(at) = next_variable((search), (search)->extent.start); (at);                     \
         (at) = next_variable((search), (at) + 8))

/* An empty bin is two links to a chunk that would begin just before it. */
static bool is_empty_bin(struct resident_pages *pages, uint64_t bin)
{
    return pages_word(pages, bin) == bin - CHUNK_HEADER_BYTES &&
           pages_word(pages, bin + 8) == bin - CHUNK_HEADER_BYTES;
}

/* The arenas form a ring, and the last bin of each is never used. */
static bool begins_ring(struct resident_pages *pages, uint64_t first, uint64_t top_offset)
{
    uint64_t arena = first;

    for (size_t count = 0; count < MAX_ARENAS; count++) {
        if (!is_empty_bin(pages, arena + top_offset + LAST_BIN_FROM_TOP))
            return false;
        arena = pages_word(pages, arena + top_offset + NEXT_FROM_TOP);
        if (arena == first)
            return true;
        /* One that has only just been made may lie on a page that is not listed. */
        if (arena && arena % segment_limits[1] < ARCH_MIN_PAGE_BYTES &&
            pages_next(pages, arena) != arena)
            return true;
    }
    return false;
}

static uint64_t find_main_arena(struct search *search)
{
    static const uint64_t offsets[] = {TOP_AFTER_FAST_BINS, TOP_WITHOUT_FAST_BINS};

    VARIABLES_FOR_EACH(at, search) {
        if (!is_empty_bin(search->pages, at) || is_empty_bin(search->pages, at + 16))
            continue;
        for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++) {
            search->top_offset = offsets[i];
            if (begins_ring(search->pages, at - LAST_BIN_FROM_TOP - offsets[i], offsets[i]))
                return at - LAST_BIN_FROM_TOP - offsets[i];
        }
    }
    return 0;
}

/* Where the heap of sbrk begins is among glibc's settings, two words after its mapped total. */
static bool is_break_base(struct search *search, uint64_t start)
{
    VARIABLES_FOR_EACH(at, search) {
        if (!start || pages_word(search->pages, at) != start)
            continue;

        uint64_t mapped = pages_word(search->pages, at - 16);
        uint64_t most_mapped = pages_word(search->pages, at - 8);

        if ((mapped | most_mapped) % ARCH_MIN_PAGE_BYTES == 0 && mapped <= most_mapped &&
            (uint32_t)pages_word(search->pages, at - 28) /* the most mappings allowed */) {
            search->heap->mapped_bytes = mapped;
            return true;
        }
    }
    return false;
}

static struct span find_break(const struct proc_maps *maps)
{
    struct span span = {0};

    VECTOR_FOR_EACH(mapping, &maps->mappings) {
        if (strcmp(mapping->path, "[heap]") == 0)
            span = (struct span){span.start ?: mapping->start, mapping->end};
    }
    return span;
}

static void add_main_segment(struct glibc_heap *heap, struct span span, uint64_t top)
{
    if (span.start < span.end)
        vector_push(&heap->segments,
                    (struct heap_segment){span, SEGMENT_MAIN, roundup(span.start, CHUNK_ALIGNMENT),
                                          span_holds(span, top) ? top : 0});
}

static void add_main_segments(struct search *search, uint64_t arena)
{
    struct glibc_heap *heap = search->heap;
    const struct proc_maps *maps = &search->pages->image->maps;
    uint64_t top = pages_word(search->pages, arena + search->top_offset);
    uint64_t bytes = pages_word(search->pages, arena + search->top_offset + SYSTEM_BYTES_FROM_TOP);
    bool is_scattered = pages_word(search->pages, arena) >> 32 & IS_SCATTERED;
    uint64_t end = top + (pages_word(search->pages, top + 8) & ~(uint64_t)CHUNK_FLAGS);
    const struct proc_mapping *last = proc_maps_find(maps, end - 1);
    struct span of_break = find_break(maps);

    if (!bytes)
        return;
    if (end > top && last && is_break_base(search, end - bytes)) {
        add_main_segment(heap, (struct span){end - bytes, end}, top);
        return;
    }

    /* The heap has changed between two reads, or is not in one piece. */
    is_break_base(search, of_break.start);
    add_main_segment(heap, of_break, top);
    if (last && end > top && !span_holds(of_break, top))
        add_main_segment(heap, (struct span){MAX(last->start, end - MIN(bytes, end)), end}, top);
    heap->lacks_parts |= is_scattered || (!of_break.end && !last);
}

static bool read_segment_header(struct search *search, uint64_t start, uint64_t arena,
                                uint64_t limit, struct segment_header *header)
{
    return start % limit == 0 && pages_read(search->pages, start, header, sizeof(*header)) &&
           header->arena == arena && header->size >= ARCH_MIN_PAGE_BYTES && header->size <= limit;
}

/* The arena itself follows the header of its first segment. Each later one points back. */
static void add_thread_segments(struct search *search, uint64_t arena)
{
    struct glibc_heap *heap = search->heap;
    uint64_t top = pages_word(search->pages, arena + search->top_offset);
    uint64_t header_bytes = arena % ARCH_MIN_PAGE_BYTES;
    uint64_t limit = segment_limits[0];
    struct segment_header header = {.previous = 1};

    if (!read_segment_header(search, top - top % limit, arena, limit, &header))
        limit = segment_limits[1];
    for (uint64_t start = top - top % limit; start; start = header.previous, top = 0) {
        if (heap->segments.count >= MAX_SEGMENTS ||
            !read_segment_header(search, start, arena, limit, &header)) {
            heap->lacks_parts = true;
            return;
        }

        uint64_t first =
            header.previous ? start + header_bytes : arena + search->top_offset + END_FROM_TOP;

        vector_push(&heap->segments, (struct heap_segment){{start, start + header.size},
                                                           SEGMENT_OF_THREADS,
                                                           roundup(first, CHUNK_ALIGNMENT),
                                                           top});
    }
}

static void follow_fast_bin(struct search *search, uint64_t chunk, uint64_t size)
{
    struct glibc_heap *heap = search->heap;

    while (chunk && chunk % CHUNK_ALIGNMENT == 0) {
        uint64_t words[3];

        search->fast_reads += !span_holds(search->pages->window, chunk);
        if (search->fast_reads > MAX_FAST_READS || heap->fast_chunks.count >= MAX_FAST_CHUNKS) {
            heap->lacks_fast_chunks = true;
            return;
        }
        if (!pages_read(search->pages, chunk, words, sizeof(words)) ||
            (words[1] & ~(uint64_t)CHUNK_FLAGS) != size)
            return;
        vector_push(&heap->fast_chunks, chunk);
        chunk = glibc_reveal_link(chunk + CHUNK_HEADER_BYTES, words[2]);
    }
}

static void read_arena(struct search *search, uint64_t arena)
{
    struct glibc_heap *heap = search->heap;

    heap->is_locked |= (uint32_t)pages_word(search->pages, arena) != 0;
    if (heap->arenas++)
        add_thread_segments(search, arena);
    else
        add_main_segments(search, arena);
    for (uint64_t i = 0; search->top_offset == TOP_AFTER_FAST_BINS && i < FAST_BINS; i++)
        follow_fast_bin(search, pages_word(search->pages, arena + FIRST_FAST_BIN + 8 * i),
                        CHUNK_SMALLEST + i * CHUNK_ALIGNMENT);
}

/* The mark is a random number, and so nearly always too large for an address. */
static void collect_cache_keys(struct search *search)
{
    struct glibc_heap *heap = search->heap;

    VARIABLES_FOR_EACH(at, search) {
        uint64_t word = pages_word(search->pages, at);

        heap->lacks_keys |= word_map_count(&heap->cache_keys) >= MAX_KEYS;
        if (word >> ARCH_ADDRESS_BITS && word != UINT64_MAX && !heap->lacks_keys)
            word_map_obtain(&heap->cache_keys, word);
    }
}

static int compare_addresses(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int compare_segments(const void *left, const void *right)
{
    return ORDER(((const struct heap_segment *)left)->span.start,
                 ((const struct heap_segment *)right)->span.start);
}

/* Segments overlap only in a heap that is corrupt, or that has changed meanwhile. */
void glibc_sort_segments(struct glibc_heap *heap)
{
    size_t kept = 0;

    vector_sort(&heap->segments, compare_segments);
    VECTOR_FOR_EACH(segment, &heap->segments) {
        if (!kept || segment->span.start >= heap->segments.items[kept - 1].span.end)
            heap->segments.items[kept++] = *segment;
    }
    heap->segments.count = kept;
}

void glibc_find_arenas(struct glibc_heap *heap, struct span extent)
{
    struct search search = {heap, heap->pages, .fast_reads = 0};

    search.extent.start =
        pages_next(heap->pages, extent.start - extent.start % ARCH_MIN_PAGE_BYTES);
    if (search.extent.start >= extent.end)
        return;
    search.extent.end = MIN(extent.end, search.extent.start + MAX_VARIABLE_BYTES);
    heap->lacks_keys = search.extent.end < extent.end;
    heap->mapped_bytes = UINT64_MAX;

    uint64_t first = find_main_arena(&search);
    uint64_t arena = first;

    if (!first)
        return;
    heap->main_arena = (struct span){first, first + search.top_offset + END_FROM_TOP};
    do {
        read_arena(&search, arena);
        arena = pages_word(heap->pages, arena + search.top_offset + NEXT_FROM_TOP);
    } while (arena && arena != first && heap->arenas < MAX_ARENAS);
    heap->lacks_parts |= arena != first;
    collect_cache_keys(&search);
    vector_sort(&heap->fast_chunks, compare_addresses);
    glibc_sort_segments(heap);
}

void glibc_heap_free(struct glibc_heap *heap)
{
    vector_free(&heap->segments);
    vector_free(&heap->fast_chunks);
    word_map_free(&heap->cache_keys);
}
