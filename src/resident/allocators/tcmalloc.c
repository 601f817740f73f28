/*
 * The tcmalloc of gperftools, with pages of 8 KiB. Its free memory is in four places: extents that
 * are not in use, the free lists of those that hold small blocks, a cache of batches for each size
 * class, and the threads' caches. gperftools calls an extent a span.
 */
#include <sys/param.h>

#include "base/word_map.h"
#include "resident/allocators/extent_map.h"

enum {
    PAGE_BITS = 13,
    MAX_CLASSES = 128, /* class 0 stands for a large block */
    LARGEST_SMALL_BLOCK = 256 << 10,
    /* A free block holds a link, so where blocks are this small each page has been written. */
    ALWAYS_RESIDENT_BYTES = ARCH_MIN_PAGE_BYTES / 2,
    MAX_BATCHES = 64,
    MAX_BATCH_BLOCKS = 1 << 16,
    CACHE_ALIGNMENT = 64,
    MAX_CACHES_TRIED = 1 << 16,
    /* tcmalloc takes the memory for its own records in pieces of this size. */
    RECORD_CHUNK_BYTES = 8 << 20,
    RECORD_CHUNK_SLACK = 64 << 10,
};

/* The words of an extent's record. */
enum {
    RECORD_FIRST_PAGE,
    RECORD_PAGES,
    RECORD_FREE_LIST = 4,
    RECORD_BITS, /* 16 for the blocks that are handed out, 8 for the class, and 2 for the state */
    RECORD_WORDS,
};

/* Three arrays that lie one after the other. */
struct size_classes {
    uint32_t batch_blocks[MAX_CLASSES];
    uint32_t sizes[MAX_CLASSES];
    uint64_t pages[MAX_CLASSES];
};

/* What all threads share of one size class. */
struct central_list {
    uint64_t lock;
    uint64_t size_class;
    uint64_t extents[2 * RECORD_WORDS + 2];
    struct {
        uint64_t first, last;
    } batches[MAX_BATCHES];
    uint32_t batch_count;
    uint32_t limits[3];
};

struct thread_cache {
    struct {
        uint64_t first;
        uint32_t count;
        uint32_t limits[3];
        uint32_t size;
    } lists[MAX_CLASSES];
    uint32_t bytes; /* of all the lists */
    uint32_t max_bytes;
    uint64_t rest[7]; /* among them are the links to other caches, in a place that varies */
};

struct tcmalloc {
    struct extent_map map;
    struct size_classes classes;
    unsigned class_count;
    span_list records; /* where its own records are known to lie */
};

static unsigned count_classes(const struct size_classes *classes)
{
    for (unsigned i = 1; i < MAX_CLASSES; i++) {
        if (classes->sizes[i] <= classes->sizes[i - 1] || classes->sizes[i] % 8 ||
            !classes->batch_blocks[i] || classes->batch_blocks[i] > MAX_BATCH_BLOCKS ||
            classes->pages[i] > UINT8_MAX || classes->pages[i] << PAGE_BITS < classes->sizes[i])
            return 0;
        if (classes->sizes[i] == LARGEST_SMALL_BLOCK)
            return i + 1;
    }
    return 0;
}

/* The sizes begin with 0, 8 and 16. Their array need not be aligned to a word. */
static bool find_classes(struct tcmalloc *heap)
{
    struct heap_walk *walk = heap->map.walk;
    struct size_classes *classes = &heap->classes;
    struct word_cursor word = {.rest = walk->home};

    while (!heap->class_count && word_cursor_next(walk, &word)) {
        bool has_first_two = word.value == UINT64_C(8) << 32;

        if (!has_first_two && word.value != (UINT64_C(16) << 32 | 8))
            continue;

        uint64_t sizes = word.address - (has_first_two ? 0 : sizeof(*classes->sizes));
        if (heap_walk_spend(walk, MAX_CLASSES) &&
            pages_read(walk->pages, sizes - sizeof(classes->batch_blocks), classes,
                       offsetof(struct size_classes, pages)) &&
            pages_read(walk->pages, roundup(sizes + sizeof(classes->sizes), sizeof(uint64_t)),
                       classes->pages, sizeof(classes->pages)))
            heap->class_count = count_classes(classes);
    }
    return heap->class_count > 0;
}

/* A record that has been given up has a pointer in the place of its first page. */
static struct span span_of(const uint64_t *record, unsigned page_bits)
{
    uint64_t first = record[RECORD_FIRST_PAGE];
    uint64_t count = record[RECORD_PAGES];

    if ((first | count) >> (ARCH_ADDRESS_BITS - page_bits))
        return (struct span){0};
    return (struct span){first << page_bits, (first + count) << page_bits};
}

static bool describe_small(struct tcmalloc *heap, const uint64_t *record, struct extent *extent)
{
    struct heap_walk *walk = heap->map.walk;
    uint64_t bytes = extent->span.end - extent->span.start;
    uint32_t size = heap->classes.sizes[extent->size_class];
    uint64_t handed_out = (uint16_t)record[RECORD_BITS];
    uint64_t block = record[RECORD_FREE_LIST];

    if (record[RECORD_PAGES] != heap->classes.pages[extent->size_class] ||
        handed_out > bytes / size || (block == 0) != (handed_out == bytes / size))
        return false;
    if (pages_count(walk->pages, extent->span) == bytes) {
        extent->free_bytes = bytes - handed_out * size;
        return !block || span_holds(extent->span, block);
    }
    extent->free_bytes =
        pages_count(walk->pages, (struct span){extent->span.end - bytes % size, extent->span.end});
    for (uint64_t left = bytes / size - handed_out; left && block && heap_walk_spend(walk, 1);) {
        if (!span_holds(extent->span, block))
            return false;
        extent->free_bytes += pages_count(walk->pages, (struct span){block, block + size});
        block = --left ? pages_word(walk->pages, block) : 0;
    }
    return true;
}

static bool describe(void *context, const uint64_t *record, struct extent *extent)
{
    static const enum extent_use uses[] = {EXTENT_IN_USE, EXTENT_FREE, EXTENT_RETURNED,
                                           EXTENT_UNREAD};
    struct tcmalloc *heap = context;

    extent->size_class = (uint8_t)(record[RECORD_BITS] >> 16);
    extent->use = uses[(record[RECORD_BITS] >> 24) % ARRAY_LENGTH(uses)];
    if (!extent->size_class)
        return extent->use != EXTENT_UNREAD;
    return extent->use == EXTENT_IN_USE && extent->size_class < heap->class_count &&
           describe_small(heap, record, extent);
}

/* Only a list of larger blocks is followed, to see which of their pages are resident. */
static void add_list(struct tcmalloc *heap, uint64_t first, uint64_t count, unsigned size_class)
{
    struct heap_walk *walk = heap->map.walk;
    uint32_t size = heap->classes.sizes[size_class];
    struct span block = {first, first + size};

    if (size <= ALWAYS_RESIDENT_BYTES && extent_map_find_block(&heap->map, block, size_class)) {
        walk->free_bytes += count * size;
        return;
    }
    /* A list that ends early has been used meanwhile, and the rest of it counts as in use. */
    while (count-- && extent_map_find_block(&heap->map, block, size_class) &&
           heap_walk_spend(walk, 1)) {
        walk->free_bytes += pages_count(walk->pages, block);
        block.start = count ? pages_word(walk->pages, block.start) : 0;
        block.end = block.start + size;
    }
}

/* Reads the lists of the classes from 1 on. Returns false if they are not at that address. */
static bool read_central_lists(struct tcmalloc *heap, uint64_t first, uint64_t stride)
{
    struct heap_walk *walk = heap->map.walk;
    struct central_list list;

    for (unsigned i = 1; i < heap->class_count; i++) {
        if (!heap_walk_spend(walk, 1) ||
            !pages_read(walk->pages, first + (i - 1) * stride, &list, sizeof(list)) ||
            list.size_class != i || list.batch_count > MAX_BATCHES)
            return false;
    }
    for (unsigned i = 1; i < heap->class_count; i++) {
        if (!pages_read(walk->pages, first + (i - 1) * stride, &list, sizeof(list)))
            return false;
        for (uint32_t batch = 0; batch < MIN(list.batch_count, MAX_BATCHES); batch++)
            add_list(heap, list.batches[batch].first, heap->classes.batch_blocks[i], i);
    }
    return true;
}

/* Each list has the number of its class. Some versions pad the lists to whole cache lines. */
static bool find_central_lists(struct tcmalloc *heap)
{
    struct word_cursor word = {.rest = heap->map.walk->home};

    while (word_cursor_next(heap->map.walk, &word)) {
        uint64_t first = word.address - offsetof(struct central_list, size_class);

        if (word.value == 1 &&
            (read_central_lists(heap, first,
                                roundup(sizeof(struct central_list), CACHE_ALIGNMENT)) ||
             read_central_lists(heap, first, sizeof(struct central_list))))
            return true;
    }
    return false;
}

/* A cache is known by its copy of the size of each class. That of an ended thread is empty. */
static bool read_thread_cache(struct tcmalloc *heap, uint64_t address, struct thread_cache *cache)
{
    uint64_t bytes = 0;

    if (!pages_read(heap->map.walk->pages, address, cache, sizeof(*cache)))
        return false;
    for (unsigned i = 1; i < heap->class_count; i++) {
        if (cache->lists[i].size != heap->classes.sizes[i])
            return false;
        bytes += (uint64_t)cache->lists[i].count * cache->lists[i].size;
    }
    /* The lists are ahead of the total while their thread is in a call. */
    if (bytes > (uint64_t)cache->bytes + 2 * LARGEST_SMALL_BLOCK) {
        heap->map.walk->doubtful_bytes += bytes;
    } else {
        for (unsigned i = 1; i < heap->class_count; i++)
            add_list(heap, cache->lists[i].first, cache->lists[i].count, i);
    }
    vector_push(&heap->records, (struct span){address, address + sizeof(*cache)});
    return true;
}

/* tcmalloc keeps its own records outside the extents. */
static bool may_be_new_cache(const struct tcmalloc *heap, uint64_t address, const word_set *tried)
{
    const struct heap_walk *walk = heap->map.walk;

    if (!address || address % CACHE_ALIGNMENT || span_holds(walk->home, address))
        return false;

    const struct extent *extent = vector_floor(&heap->map.extents, span.start, address);
    return !(extent && address < extent->span.end) &&
           pages_count(walk->pages, (struct span){address, address + 1}) &&
           !word_map_find(tried, address);
}

/* One of the variables points to the first cache. Returns false if none does. */
static bool read_thread_caches(struct tcmalloc *heap)
{
    struct word_cursor word = {.rest = heap->map.walk->home};
    VECTOR(uint64_t) pointers = {0};
    word_set tried = {0};
    struct thread_cache cache;
    bool has_any = false;

    while (pointers.count || word_cursor_next(heap->map.walk, &word)) {
        uint64_t address = pointers.count ? pointers.items[--pointers.count] : word.value;

        if (word_map_count(&tried) == MAX_CACHES_TRIED || !may_be_new_cache(heap, address, &tried))
            continue;
        word_map_obtain(&tried, address);
        if (read_thread_cache(heap, address, &cache)) {
            vector_append(&pointers, cache.rest, ARRAY_LENGTH(cache.rest));
            has_any = true;
        }
    }
    vector_free(&pointers);
    word_map_free(&tried);
    return has_any;
}

/*
 * No list tells where the chunks for its own records are. But they lie between the extents, so a
 * space there that has a record and the size of whole chunks is taken to be those.
 */
static struct span widen_to_chunks(const struct tcmalloc *heap, struct span records)
{
    const extent_list *extents = &heap->map.extents;
    const struct proc_mapping *mapping =
        proc_maps_find(&heap->map.walk->pages->image->maps, records.start);
    const struct extent *before = vector_floor(extents, span.start, records.start);
    size_t after = before ? (size_t)(before - extents->items) + 1 : 0;

    if (!mapping)
        return records;

    struct span space = {
        MAX(mapping->start, before ? before->span.end : 0),
        MIN(mapping->end, after < extents->count ? extents->items[after].span.start : UINT64_MAX)};
    uint64_t bytes = space.end - space.start;

    return space.start <= records.start && records.end <= space.end &&
                   bytes >= RECORD_CHUNK_BYTES && bytes % RECORD_CHUNK_BYTES < RECORD_CHUNK_SLACK
               ? space
               : records;
}

static void add_records(struct tcmalloc *heap)
{
    word_set pages = {0};

    VECTOR_FOR_EACH(extent, &heap->map.extents)
        word_map_obtain(&pages, extent->record | (ARCH_MIN_PAGE_BYTES - 1));
    WORD_MAP_FOR_EACH(last_byte, &pages)
        vector_push(&heap->records,
                    (struct span){*last_byte + 1 - ARCH_MIN_PAGE_BYTES, *last_byte + 1});
    word_map_free(&pages);
    vector_append(&heap->records, heap->map.leaves.items, heap->map.leaves.count);
    span_list_merge(&heap->records);
    VECTOR_FOR_EACH(records, &heap->records)
        heap_walk_add_memory(heap->map.walk, widen_to_chunks(heap, *records));
}

static bool walk_heap(struct heap_walk *walk)
{
    static const struct extent_format format = {.page_bits = PAGE_BITS,
                                                .leaf_bits = 18,
                                                .root_bits = 17,
                                                .record_mask = UINT64_MAX,
                                                .record_words = RECORD_WORDS,
                                                .span_of = span_of,
                                                .describe = describe};
    struct tcmalloc heap = {.map = {walk, &format, .context = &heap}};
    bool is_understood = extent_map_open(&heap.map) && find_classes(&heap);

    if (is_understood) {
        extent_map_read(&heap.map);
        is_understood = find_central_lists(&heap) && read_thread_caches(&heap);
        add_records(&heap);
    }
    extent_map_free(&heap.map);
    vector_free(&heap.records);
    return is_understood;
}

void tcmalloc_read(struct resident_pages *pages, const struct allocator_home *home,
                   struct heap_reading *reading)
{
    static const struct heap_walker walker = HEAP_WALKER(walk_heap, "tcmalloc");

    heap_walk_run(&walker, pages, home, reading);
}
