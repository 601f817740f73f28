/*
 * The image of a live process, which is read through /proc. Unless the caller keeps it paused, it
 * has no threads, and its memory may change between any two reads.
 */
#pragma once

#include "base/error.h"
#include "inspect/image.h"

struct live_image_request {
    uint32_t pid;        /* without threads, that of any running one */
    thread_list threads; /* the image takes these over, even if it cannot be opened */
    const struct code_map *code;
    /* Called every few milliseconds while the memory is read. Once it is false, reading ends. */
    bool (*may_go_on)(void *context);
    void *context;
    bool is_ending; /* the program is about to exit, or to call exec */
};

struct process_image *live_image_open(const struct live_image_request *request,
                                      struct error *error);
void live_image_close(struct process_image *image);

/* After reading: whether that ended early because memtrace's memory budget has no more room. */
bool live_image_lacks_memory(const struct process_image *image);
/* After reading: whether the process has ended or called exec since the image was opened. */
bool live_image_is_gone(const struct process_image *image);
