#include "resident/allocators/heap_walk.h"

#include <sys/param.h>

enum {
    MAX_WALKS = 3,
    BASE_STEPS = 1 << 20,
    HARMLESS_DOUBT_BYTES = 1 << 20,
    HARMLESS_DOUBT_DIVISOR = 50,
};

static bool is_consistent(const struct heap_walk *walk)
{
    uint64_t bytes = pages_count_all(walk->pages, &walk->memory);

    return walk->steps_left && walk->free_bytes <= bytes &&
           walk->doubtful_bytes <= MAX(HARMLESS_DOUBT_BYTES, bytes / HARMLESS_DOUBT_DIVISOR);
}

/* Returns whether another walk could do better. */
static bool walk_once(const struct heap_walker *walker, struct heap_walk *walk,
                      struct heap_reading *reading)
{
    bool is_understood = walker->walk(walk);

    span_list_merge(&walk->memory);
    if (walk->has_swapped_records) {
        reading->gap = walker->swapped;
        return false;
    }
    if (!is_understood) {
        reading->gap = walk->remark ?: walker->not_understood;
        return false;
    }
    if (!is_consistent(walk)) {
        reading->gap = walker->inconsistent;
        return walk->steps_left > 0;
    }
    vector_append(&walk->memory, walk->doubtful.items, walk->doubtful.count);
    span_list_merge(&walk->memory);
    reading->knows_free = true;
    reading->free_bytes = walk->free_bytes;
    reading->releasable_bytes = walk->releasable_bytes;
    reading->gap = walk->remark;
    return false;
}

void heap_walk_run(const struct heap_walker *walker, struct resident_pages *pages,
                   const struct allocator_home *home, struct heap_reading *reading)
{
    uint64_t steps = BASE_STEPS + pages->bytes_before[pages->spans.count] / sizeof(uint64_t);
    struct span words = {roundup(home->extent.start, sizeof(uint64_t)), home->extent.end};
    bool goes_on = true;

    for (int i = 0; goes_on && i < MAX_WALKS; i++) {
        struct heap_walk walk = {pages, words, .steps_left = steps};

        pages_forget_window(pages);
        goes_on = walk_once(walker, &walk, reading) && !image_should_stop(pages->image);
        vector_free(&reading->memory);
        reading->memory = walk.memory;
        vector_free(&walk.doubtful);
    }
}

void heap_walk_add_memory(struct heap_walk *walk, struct span span)
{
    struct span *last = walk->memory.count ? vector_last(&walk->memory) : NULL;

    if (last && last->start <= span.start && span.start <= last->end)
        last->end = MAX(last->end, span.end);
    else if (span.start < span.end)
        vector_push(&walk->memory, span);
}

void heap_walk_add_doubtful(struct heap_walk *walk, struct span span)
{
    if (span.start >= span.end)
        return;
    vector_push(&walk->doubtful, span);
    walk->doubtful_bytes += pages_count(walk->pages, span);
}

typedef uint64_t page_finder(void *context, struct span range, span_list *found);

static uint64_t count_found(struct heap_walk *walk, page_finder *find, struct span range)
{
    const struct process_image *image = walk->pages->image;
    span_list found = {0};
    uint64_t bytes = 0;

    while (range.start < range.end && !image_should_stop(image)) {
        const struct proc_mapping *mapping = proc_maps_find(&image->maps, range.start);

        if (!mapping)
            break;
        range.start = find(image->memory.context,
                           (struct span){range.start, MIN(range.end, mapping->end)}, &found);
    }
    VECTOR_FOR_EACH(span, &found)
        bytes += span->end - span->start;
    vector_free(&found);
    return bytes;
}

/* Both counts are fresh, and in this order a page that is first used between them does no harm. */
void heap_walk_check_swap(struct heap_walk *walk, struct span records)
{
    const struct process_image *image = walk->pages->image;
    struct span range = {records.start - records.start % ARCH_MIN_PAGE_BYTES,
                         roundup(records.end, ARCH_MIN_PAGE_BYTES)};

    if (pages_count(walk->pages, range) == range.end - range.start ||
        !heap_walk_spend(walk, (range.end - range.start) / ARCH_MIN_PAGE_BYTES))
        return;

    uint64_t existing = count_found(walk, image->memory.find_present, range);
    walk->has_swapped_records |= existing > count_found(walk, image->find_resident, range);
}

bool heap_walk_is_mapped(const struct heap_walk *walk, struct span span)
{
    if (span.start >= span.end)
        return false;
    for (const struct proc_mapping *mapping; span.start < span.end; span.start = mapping->end) {
        mapping = proc_maps_find(&walk->pages->image->maps, span.start);
        if (!mapping || !mapping->writable || mapping->shared)
            return false;
    }
    return true;
}

uint64_t heap_walk_next_aligned(const struct heap_walk *walk, uint64_t address, uint64_t alignment)
{
    while ((address = pages_next(walk->pages, address)) >> ARCH_ADDRESS_BITS == 0) {
        if (address && address % alignment == 0)
            return address;
        address += alignment - address % alignment;
    }
    return 0;
}

static bool copy_next_page(struct heap_walk *walk, struct word_cursor *cursor)
{
    for (;;) {
        cursor->rest.start = pages_next(walk->pages, cursor->rest.start);
        if (cursor->rest.start >= cursor->rest.end || !heap_walk_spend(walk, WORDS_PER_PAGE / 8))
            return false;

        uint64_t page = cursor->rest.start - cursor->rest.start % ARCH_MIN_PAGE_BYTES;

        cursor->copied_end = page + ARCH_MIN_PAGE_BYTES;
        if (pages_read(walk->pages, page, cursor->words, sizeof(cursor->words)))
            return true;
        cursor->rest.start = cursor->copied_end;
    }
}

bool word_cursor_next(struct heap_walk *walk, struct word_cursor *cursor)
{
    while (cursor->rest.start < cursor->rest.end &&
           (cursor->rest.start < cursor->copied_end || copy_next_page(walk, cursor))) {
        uint64_t end = MIN(cursor->rest.end, cursor->copied_end);

        for (uint64_t at = cursor->rest.start; at < end; at += sizeof(uint64_t)) {
            uint64_t value = cursor->words[at / sizeof(uint64_t) % WORDS_PER_PAGE];

            if (value) {
                cursor->address = at;
                cursor->value = value;
                cursor->rest.start = at + sizeof(uint64_t);
                return true;
            }
        }
        cursor->rest.start = end;
    }
    return false;
}
