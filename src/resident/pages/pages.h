/*
 * resident/pages/ lists the pages that a process has in memory, and reads those and no others. So
 * whoever reads a process through it makes no page resident, and brings none back from swap.
 *
 * Only writable or anonymous mappings are listed, and of a private file only the pages that the
 * process has written.
 */
#pragma once

#include "inspect/image.h"

enum {
    PAGES_WINDOW_BYTES = 256 << 10
};

struct resident_pages {
    const struct process_image *image;
    span_list spans;        /* merged */
    uint64_t *bytes_before; /* for each span, the size of all those before it */
    struct span window;     /* what `buffer` holds */
    uint64_t window_bytes;  /* how much the next read asks for */
    char *buffer;
};

struct resident_pages pages_list(const struct process_image *image);
void pages_free(struct resident_pages *pages);

/* How many bytes of the range are resident. It need not be aligned. */
uint64_t pages_count(const struct resident_pages *pages, struct span range);
/* The same for the whole pages inside the range. */
uint64_t pages_count_whole(const struct resident_pages *pages, struct span range);
/* The same for each range of a merged list. */
uint64_t pages_count_all(const struct resident_pages *pages, const span_list *ranges);
/* The first resident address from `address` on, or UINT64_MAX. */
uint64_t pages_next(const struct resident_pages *pages, uint64_t address);

const void *pages_fill_window(struct resident_pages *pages, uint64_t address, size_t size);

/*
 * A copy of at most PAGES_WINDOW_BYTES / 2, or NULL if a part is not resident or cannot be read. It
 * lasts until the next call. Reading in order of address is fastest, since it then reads ahead.
 */
static inline const void *pages_view(struct resident_pages *pages, uint64_t address, size_t size)
{
    if (span_holds(pages->window, address) && size <= pages->window.end - address)
        return pages->buffer + (address - pages->window.start);
    return pages_fill_window(pages, address, size);
}

/* The same into the caller's memory. */
bool pages_read(struct resident_pages *pages, uint64_t address, void *buffer, size_t size);
/* 0 if it cannot be read. */
uint64_t pages_word(struct resident_pages *pages, uint64_t address);

/* Makes the next view a fresh copy, for a process that runs on. */
static inline void pages_forget_window(struct resident_pages *pages)
{
    pages->window = (struct span){0};
}
