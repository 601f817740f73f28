/*
 * A process, usually at one moment: its mappings, threads, files and memory. Whoever reads an image
 * cannot tell whether a live process, a core file or a test is behind it.
 */
#pragma once

#include "model/thread_state.h"
#include "proc/maps.h"
#include "scan/scan.h"
#include "stack/code_map.h"

typedef VECTOR(struct root_word) kernel_pointers;

struct process_image {
    uint32_t pid;
    uint64_t page_bytes; /* but an address that is given as a page needs only ARCH_MIN_PAGE_BYTES */
    struct proc_maps maps;
    thread_list threads;
    const struct code_map *code; /* which file lies where */
    const char *unread;          /* what may hold pointers and could not be read, or NULL */

    /* The functions below get this reader's context too. Its should_stop is never NULL. */
    struct memory_reader memory;
    /*
     * Like the reader's find_present, for a part of one mapping, but adds only the pages that are
     * in memory now. A private page that is still its file's own is left out.
     */
    uint64_t (*find_resident)(void *context, struct span range, span_list *resident);
    /* Whether the page exists, even if it cannot be read. */
    bool (*has_page)(void *context, uint64_t page);
    /* Reading a device's memory can change it. */
    bool (*is_device)(void *context, const struct proc_mapping *mapping);
    /* Adds the pointers that the process has left with the kernel, which may be its only ones. */
    void (*list_kernel_pointers)(void *context, kernel_pointers *pointers);
};

/*
 * Reads a page at most. Returns false where the process itself could not read, or nothing is there.
 */
static inline bool image_peek(const struct process_image *image, uint64_t address, void *buffer,
                              size_t size)
{
    return image->memory.peek(image->memory.context, address, buffer, size);
}

/* Once this is true, what has been read is worthless, and long work should end. */
static inline bool image_should_stop(const struct process_image *image)
{
    return image->memory.should_stop(image->memory.context);
}
