#include "resident/pages/pages.h"

#include <sys/param.h>

#include "base/text.h"

enum {
    /* Copying this much that is not needed takes about as long as one more system call. */
    NEAR_BYTES = 8 << 10
};

static bool may_have_own_pages(const struct proc_mapping *mapping)
{
    return !text_starts_with(mapping->path, "[v") &&
           (!mapping->inode || mapping->writable || mapping->shared);
}

struct resident_pages pages_list(const struct process_image *image)
{
    struct resident_pages pages = {image, .buffer = memory_resize(NULL, 1, PAGES_WINDOW_BYTES)};

    VECTOR_FOR_EACH(mapping, &image->maps.mappings) {
        for (uint64_t at = mapping->start;
             may_have_own_pages(mapping) && at < mapping->end && !image_should_stop(image);)
            at = image->find_resident(image->memory.context, (struct span){at, mapping->end},
                                      &pages.spans);
    }
    span_list_merge(&pages.spans);
    pages.bytes_before = memory_zeroed(pages.spans.count + 1, sizeof(*pages.bytes_before));
    for (size_t i = 0; i < pages.spans.count; i++)
        pages.bytes_before[i + 1] =
            pages.bytes_before[i] + pages.spans.items[i].end - pages.spans.items[i].start;
    return pages;
}

void pages_free(struct resident_pages *pages)
{
    vector_free(&pages->spans);
    free(pages->bytes_before);
    free(pages->buffer);
}

static uint64_t bytes_below(const struct resident_pages *pages, uint64_t address)
{
    const struct span *span = vector_floor(&pages->spans, start, address);

    return span ? pages->bytes_before[span - pages->spans.items] + MIN(address, span->end) -
                      span->start
                : 0;
}

uint64_t pages_count(const struct resident_pages *pages, struct span range)
{
    if (range.start >= range.end)
        return 0;
    if (range.start >= pages->window.start && range.end <= pages->window.end)
        return range.end - range.start;
    return bytes_below(pages, range.end) - bytes_below(pages, range.start);
}

uint64_t pages_count_whole(const struct resident_pages *pages, struct span range)
{
    const uint64_t page = pages->image->page_bytes;

    return pages_count(pages,
                       (struct span){roundup(range.start, page), range.end - range.end % page});
}

uint64_t pages_count_all(const struct resident_pages *pages, const span_list *ranges)
{
    uint64_t bytes = 0;

    VECTOR_FOR_EACH(range, ranges)
        bytes += pages_count(pages, *range);
    return bytes;
}

uint64_t pages_next(const struct resident_pages *pages, uint64_t address)
{
    const struct span *span = span_list_from(&pages->spans, address);

    return span ? MAX(address, span->start) : UINT64_MAX;
}

static bool load(struct resident_pages *pages, struct span window)
{
    const struct memory_reader *reader = &pages->image->memory;
    bool is_read =
        reader->read(reader->context, window.start, pages->buffer, window.end - window.start);

    pages->window = is_read ? window : (struct span){0};
    return is_read;
}

/* Shared mappings are only counted. A device's could change by being read. */
const void *pages_fill_window(struct resident_pages *pages, uint64_t address, size_t size)
{
    const struct span *span = span_list_from(&pages->spans, address);
    const struct proc_mapping *mapping = proc_maps_find(&pages->image->maps, address);

    if (!span || span->start > address || size > span->end - address || !mapping ||
        mapping->shared || size > PAGES_WINDOW_BYTES / 2 || image_should_stop(pages->image))
        return NULL;

    bool goes_on = address - pages->window.start < pages->window_bytes + NEAR_BYTES;
    uint64_t start = address - address % ARCH_MIN_PAGE_BYTES;
    uint64_t needed = roundup(address + size, ARCH_MIN_PAGE_BYTES);

    pages->window_bytes = goes_on ? MIN(2 * pages->window_bytes, PAGES_WINDOW_BYTES) : 0;
    pages->window_bytes = MAX(pages->window_bytes, needed - start);

    uint64_t end = MAX(needed, MIN(start + pages->window_bytes, MIN(span->end, mapping->end)));
    if (!load(pages, (struct span){start, end}) &&
        (end == needed || !load(pages, (struct span){start, needed})))
        return NULL;
    return pages->buffer + (address - start);
}

bool pages_read(struct resident_pages *pages, uint64_t address, void *buffer, size_t size)
{
    const void *view = pages_view(pages, address, size);

    if (view)
        memcpy(buffer, view, size);
    return view != NULL;
}

uint64_t pages_word(struct resident_pages *pages, uint64_t address)
{
    uint64_t word = 0;

    pages_read(pages, address, &word, sizeof(word));
    return word;
}
