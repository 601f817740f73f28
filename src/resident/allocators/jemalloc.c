/*
 * jemalloc 5.2 and 5.3. Its free memory is in three places: extents that are
 * not in use, the free blocks of slabs, and the threads' caches. A slab is an extent of small
 * blocks of one size class, and its record has a bit for each that is free.
 */
#include <sys/param.h>

#include "base/word_map.h"
#include "resident/allocators/extent_map.h"

enum {
    /* Its page is fixed when it is built, and Debian makes it the processor's largest. */
    SMALLEST_PAGE_BITS = 12,
    TABLE_BITS = 48,         /* of an address, that its table is for */
    MAX_CACHED_CLASSES = 76, /* up to 8 MiB */
    RECORDS_SAMPLED = 256,
    BASE_ALIGNMENT = 2 << 20,
    ARENA_ALIGNMENT = 64,
    ARENA_SEARCHED_BYTES = 16 << 10, /* its statistics come first, and then its list of caches */
    MAX_ARENAS = 4096 + 64,          /* with room for other pointers that look like one */
    MAX_CACHES = 1 << 16,
    MAX_CACHED_BLOCKS = 8192, /* of one size class in one cache */
};

/* The words of an extent's record. */
enum {
    RECORD_BITS,
    RECORD_ADDRESS,
    RECORD_SIZE,
    RECORD_BITMAP = 8,
};

enum {
    BIT_IS_SLAB = 1 << 12,
    BIT_IS_OF_HUGE_PAGES = 1 << 14, /* from 5.3 on */
    CLASS_BITS = 8,
};

enum state {
    STATE_ACTIVE,
    STATE_DIRTY,
    STATE_MUZZY, /* given up with MADV_FREE, so resident until the kernel needs it */
    STATE_RETAINED,
};

/* In RECORD_BITS, the state is followed by the size class and by the count of free blocks. */
struct layout {
    bool is_before_5_3;
    unsigned state_shift;
    unsigned state_bits;
    unsigned quantum; /* the step between small sizes. The copy in Redis's sources has 8. */
};

static const struct layout layouts[] = {
    {false, 17, 3, 16}, {false, 17, 3, 8}, {true, 16, 2, 16}, {true, 16, 2, 8}};

struct jemalloc {
    struct extent_map map;
    const struct layout *layout;
    uint32_t sizes[MAX_CACHED_CLASSES];
    unsigned small_classes;
    span_list bases; /* merged: the memory for its own records */
    word_set caches;
    bool uses_huge_pages;
};

/* Each doubling of the size has four classes, but they are at least a quantum apart. */
static void set_layout(struct jemalloc *heap, const struct layout *layout)
{
    uint32_t size = 8;

    heap->layout = layout;
    for (unsigned i = 0; i < MAX_CACHED_CLASSES; i++) {
        uint32_t power = 1U << (31 - __builtin_clz(size));

        heap->sizes[i] = size;
        if (size < 4U << heap->map.format->page_bits)
            heap->small_classes = i + 1;
        size += size < layout->quantum ? size : MAX(layout->quantum, power / 4);
    }
}

/* A large block starts at a random place in its first page, and the size's low bits are a tag. */
static struct span span_of(const uint64_t *record, unsigned page_bits)
{
    uint64_t start = record[RECORD_ADDRESS] >> page_bits << page_bits;

    return (struct span){start, start + (record[RECORD_SIZE] >> page_bits << page_bits)};
}

static uint64_t take_bits(uint64_t *bits, unsigned count)
{
    uint64_t taken = *bits % (UINT64_C(1) << count);

    *bits >>= count;
    return taken;
}

static bool describe_slab(struct jemalloc *heap, const uint64_t *bitmap, uint64_t free_count,
                          struct extent *slab)
{
    if (slab->size_class >= heap->small_classes)
        return false;

    const struct resident_pages *pages = heap->map.walk->pages;
    const unsigned page_bits = heap->map.format->page_bits;
    uint32_t size = heap->sizes[slab->size_class];
    /* A slab is the fewest pages that its blocks fill exactly. */
    uint32_t blocks = 1U << (page_bits - MIN((unsigned)__builtin_ctz(size), page_bits));
    uint64_t bytes = slab->span.end - slab->span.start;
    uint64_t marked = 0;

    if (bytes != (uint64_t)blocks * size)
        return false;
    for (uint32_t i = 0; i < howmany(blocks, 64); i++)
        marked += __builtin_popcountll(bitmap[i]);
    if (marked != free_count || free_count > blocks)
        return false;
    if (!free_count || pages_count(pages, slab->span) == bytes) {
        slab->free_bytes = free_count * size;
        return true;
    }
    for (uint64_t i = 0, at = slab->span.start; i < blocks; i++, at += size) {
        if (bitmap[i / 64] >> i % 64 & 1)
            slab->free_bytes += pages_count(pages, (struct span){at, at + size});
    }
    return true;
}

static bool describe(void *context, const uint64_t *record, struct extent *extent)
{
    struct jemalloc *heap = context;
    uint64_t bits = record[RECORD_BITS] >> heap->layout->state_shift;
    uint64_t state = take_bits(&bits, heap->layout->state_bits);

    if (state != STATE_ACTIVE) {
        extent->use = state == STATE_RETAINED ? EXTENT_RETURNED : EXTENT_FREE;
        return state <= STATE_RETAINED;
    }
    heap->uses_huge_pages |=
        !heap->layout->is_before_5_3 && (record[RECORD_BITS] & BIT_IS_OF_HUGE_PAGES);
    extent->use = EXTENT_IN_USE;
    extent->size_class = take_bits(&bits, CLASS_BITS);
    return !(record[RECORD_BITS] & BIT_IS_SLAB) ||
           describe_slab(heap, record + RECORD_BITMAP,
                         take_bits(&bits, heap->map.format->page_bits - 2), extent);
}

/*
 * Takes the layout by which most slabs of a sample make sense. A heap with a single slab may fit
 * both quanta, and then the usual one wins.
 */
static bool choose_layout(struct jemalloc *heap)
{
    const extent_list *runs = &heap->map.runs;
    AUTO_FREE uint64_t(*slabs)[EXTENT_MAX_RECORD_WORDS] =
        memory_resize(NULL, RECORDS_SAMPLED, sizeof(*slabs));
    size_t count = 0;
    size_t best_fits = 0;
    const struct layout *best = layouts;

    for (size_t i = 0; i < runs->count && count < RECORDS_SAMPLED;) {
        bool is_slab = pages_read(heap->map.walk->pages, runs->items[i].record, slabs[count],
                                  heap->map.format->record_words * sizeof(uint64_t)) &&
                       (slabs[count][RECORD_BITS] & BIT_IS_SLAB);

        count += is_slab;
        i += 1 + (is_slab ? runs->count / RECORDS_SAMPLED : 0);
    }
    for (const struct layout *layout = layouts; layout < layouts + ARRAY_LENGTH(layouts);
         layout++) {
        size_t fits = 0;
        size_t misfits = 0;

        set_layout(heap, layout);
        for (size_t i = 0; i < count; i++) {
            struct extent slab = {.span = span_of(slabs[i], heap->map.format->page_bits)};
            bool is_possible = describe(heap, slabs[i], &slab);

            fits += is_possible && slab.use == EXTENT_IN_USE;
            misfits += !is_possible;
        }
        if (fits > best_fits && misfits <= fits / 4) {
            best_fits = fits;
            best = layout;
        }
    }
    set_layout(heap, best);
    heap->uses_huge_pages = false;
    return best_fits > 0;
}

/* The header of such memory has its size, and the start and size of the part that is not used. */
static void find_bases(struct jemalloc *heap)
{
    struct heap_walk *walk = heap->map.walk;

    for (uint64_t at = 0; (at = heap_walk_next_aligned(walk, at, BASE_ALIGNMENT)); at++) {
        const struct extent *extent = vector_floor(&heap->map.extents, span.start, at);
        struct {
            uint64_t size, next, bits, unused, unused_size;
        } header;

        if ((extent && at < extent->span.end) ||
            !pages_read(walk->pages, at, &header, sizeof(header)))
            continue;

        struct span base = {at, at + header.size};
        if (header.size % BASE_ALIGNMENT == 0 && header.unused_size < header.size &&
            header.unused + header.unused_size == base.end && heap_walk_is_mapped(walk, base)) {
            vector_push(&heap->bases, base);
            heap_walk_add_memory(walk, base);
        }
    }
    span_list_merge(&heap->bases);
}

/* Each size class of a cache has a stack of pointers. Returns where those are, or an empty span. */
static struct span read_stack_place(struct jemalloc *heap, uint64_t bin)
{
    union {
        struct {
            uint64_t top, requests;
            uint16_t low_water, full, empty; /* the low bits of addresses */
        } now;
        struct {
            uint32_t low_water, count;
            uint64_t requests, bottom;
        } before;
    } fields;

    if (!pages_read(heap->map.walk->pages, bin, &fields, sizeof(fields)))
        return (struct span){0};
    if (heap->layout->is_before_5_3)
        return (struct span){fields.before.bottom - fields.before.count * sizeof(uint64_t),
                             fields.before.bottom};

    uint16_t bytes = fields.now.empty - fields.now.top;
    return bytes <= (uint16_t)(fields.now.empty - fields.now.full)
               ? (struct span){fields.now.top, fields.now.top + bytes}
               : (struct span){0};
}

/*
 * How many size classes a cache has depends on the options, so this may be given other memory. A
 * pointer counts only if it leads to a block of the right class.
 */
static void read_cached_blocks(struct jemalloc *heap, struct span stack, unsigned size_class)
{
    struct heap_walk *walk = heap->map.walk;

    if (stack.end - stack.start > MAX_CACHED_BLOCKS * sizeof(uint64_t))
        return;
    for (uint64_t at = stack.start; at < stack.end && heap_walk_spend(walk, 1);
         at += sizeof(uint64_t)) {
        uint64_t start = pages_word(walk->pages, at);
        struct span block = {start, start + heap->sizes[size_class]};

        if (extent_map_find_block(&heap->map, block, size_class))
            walk->free_bytes += pages_count(walk->pages, block);
    }
}

/* Returns the next cache in the arena's ring, or 0 if this is not a new cache of that arena. */
static uint64_t read_cache(struct jemalloc *heap, uint64_t address, uint64_t arena)
{
    enum {
        BIN_BYTES = 24
    };
    bool has_two_arrays = heap->layout->is_before_5_3;
    struct span stacks[MAX_CACHED_CLASSES];
    /* A link in the ring, one or two arrays of bins, and the arena. */
    struct {
        uint64_t next, previous, bins, more[2];
    } cache;

    if (word_map_count(&heap->caches) == MAX_CACHES ||
        !pages_read(heap->map.walk->pages, address, &cache, sizeof(cache)) ||
        cache.more[has_two_arrays] != arena || word_map_find(&heap->caches, address))
        return 0;
    word_map_obtain(&heap->caches, address);
    for (unsigned i = 0; i < MAX_CACHED_CLASSES; i++)
        stacks[i] =
            read_stack_place(heap, has_two_arrays && i >= heap->small_classes
                                       ? cache.more[0] + (i - heap->small_classes) * BIN_BYTES
                                       : cache.bins + i * BIN_BYTES);
    for (unsigned i = 0; i < MAX_CACHED_CLASSES; i++)
        read_cached_blocks(heap, stacks[i], i);
    return cache.next;
}

/* The ring's place in an arena depends on the build, but each cache points back to its arena. */
static void read_arena(struct jemalloc *heap, uint64_t arena)
{
    struct word_cursor word = {.rest = {arena, arena + ARENA_SEARCHED_BYTES}};

    while (word_cursor_next(heap->map.walk, &word)) {
        if (word.value % sizeof(uint64_t) || span_list_holds(&heap->bases, word.value))
            continue;
        for (uint64_t cache = word.value; cache && heap_walk_spend(heap->map.walk, 1);)
            cache = read_cache(heap, cache, arena);
    }
}

static void read_caches(struct jemalloc *heap)
{
    struct heap_walk *walk = heap->map.walk;
    struct word_cursor word = {.rest = walk->home};
    word_set arenas = {0};

    span_list_merge(&heap->map.leaves);
    while (word_map_count(&arenas) < MAX_ARENAS && word_cursor_next(walk, &word)) {
        if (word.value % ARENA_ALIGNMENT || !span_list_holds(&heap->bases, word.value) ||
            span_list_holds(&heap->map.leaves, word.value) || word_map_find(&arenas, word.value))
            continue;
        word_map_obtain(&arenas, word.value);
        read_arena(heap, word.value);
    }
    word_map_free(&arenas);
    if (!word_map_count(&heap->caches))
        walk->remark = "jemalloc lists no thread caches, as in a build without statistics, so the "
                       "blocks in any such caches count as in use";
}

/* A slab of one page can have a block for each 8 bytes, and its record has a bit for each. */
static struct extent_format format_for(unsigned page_bits)
{
    return (struct extent_format){.page_bits = page_bits,
                                  .leaf_bits = (TABLE_BITS - page_bits) / 2,
                                  .root_bits = (TABLE_BITS - page_bits) / 2,
                                  .record_mask = (UINT64_C(1) << ARCH_ADDRESS_BITS) - 64,
                                  .record_words = RECORD_BITMAP + (1U << page_bits) / 8 / 64,
                                  .span_of = span_of,
                                  .describe = describe};
}

static bool walk_heap(struct heap_walk *walk)
{
    struct extent_format format;
    struct jemalloc heap = {0};
    bool is_understood = false;

    for (unsigned bits = SMALLEST_PAGE_BITS; !is_understood && 1U << bits <= ARCH_MAX_PAGE_BYTES;
         bits += 2) {
        extent_map_free(&heap.map);
        format = format_for(bits);
        heap = (struct jemalloc){.map = {walk, &format, .context = &heap}};
        is_understood = extent_map_open(&heap.map) && choose_layout(&heap);
    }
    if (is_understood) {
        extent_map_read(&heap.map);
        find_bases(&heap);
        read_caches(&heap);
    }
    if (heap.uses_huge_pages)
        walk->remark = "jemalloc runs with hpa:true, whose free pages memtrace cannot find, so "
                       "they count as mapped memory";
    extent_map_free(&heap.map);
    vector_free(&heap.bases);
    word_map_free(&heap.caches);
    return is_understood && !heap.uses_huge_pages;
}

void jemalloc_read(struct resident_pages *pages, const struct allocator_home *home,
                   struct heap_reading *reading)
{
    static const struct heap_walker walker = HEAP_WALKER(walk_heap, "jemalloc");

    heap_walk_run(&walker, pages, home, reading);
}
